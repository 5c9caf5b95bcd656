//! Numbers as people read them, and the explanations that need no model.

use std::time::Duration;

use humantime_serde::re::humantime::format_duration;

use crate::engine::input::tags::Tag;
use crate::engine::{Contribution, Direction, Evidence, Explanation, Statistic, Time};

/// An explanation that concerns one reading of one tag.
fn single(
    tag: &Tag,
    evidence: Evidence,
    (value, time): (Option<f64>, Time),
    expected: Option<[f64; 2]>,
    summary: String,
) -> Explanation {
    let measured = matches!(evidence, Evidence::Limit | Evidence::Value) && expected.is_some();
    let statistic = if measured { Statistic::Value } else { Statistic::Reading };
    let tag = tag.name.clone();
    let tags =
        vec![Contribution { tag, statistic, value, from: time, to: time, expected, share: 1.0 }];
    Explanation { summary, tags, evidence: vec![evidence], ..Explanation::default() }
}

/// Explains a value outside its hard limits.
pub fn breach(tag: &Tag, value: f64, time: Time) -> Explanation {
    let [min, max] = tag.hard_limits();
    let (side, limit) = match tag.beyond {
        _ if value > max => ("above", max),
        _ if value < min => ("below", min),
        Some(Direction::Down) => ("still within the deadband of", min),
        _ => ("still within the deadband of", max),
    };
    let summary = format!("{} {value}, {side} its limit of {limit}", tag.name);
    let expected = (max - min).is_finite().then_some([min, max]);
    single(tag, Evidence::Limit, (Some(value), time), expected, summary)
}

/// Explains a converted value that came out of order, and is outside its usual range.
pub fn stray(tag: &Tag, x: f32, range: [f32; 2], time: Time) -> Explanation {
    let (value, range) = (tidy(tag.unconvert(x), x), tag.unconvert_range(range));
    let summary = format!("{} {}", tag.name, against(value, range));
    single(tag, Evidence::Value, (Some(value), time), Some(range), summary)
}

/// Explains a tag's sensor fault.
pub fn sensor(tag: &Tag, fault: Evidence, time: Time) -> Explanation {
    let (name, last, lasted) = (&tag.name, tag.sensor.last, duration(tag.sensor.faulty_seconds()));
    let summary = match fault {
        Evidence::Frozen => format!("{name} has been frozen at {last} for {lasted}"),
        Evidence::Missing => format!("{name} has been missing for {lasted}"),
        _ if last.abs() < 1e12 => format!("{name} reads {last}, which is no measurement"),
        _ => format!("{name} reads {last:e}, which is no measurement"),
    };
    let value = Some(last).filter(|x| x.is_finite() && fault != Evidence::Missing);
    single(tag, fault, (value, time), tag.sensor.range, summary)
}

/// Explains an asset's silence.
pub fn silence(seconds: f64, interval: f64) -> Explanation {
    let [seconds, interval] = [seconds, interval].map(duration);
    let summary = format!("no reading for {seconds}, expected one about every {interval}");
    Explanation { summary, evidence: vec![Evidence::Silent], ..Explanation::default() }
}

/// Explains a timestamp that does not move.
pub fn stuck_clock(time: Time) -> Explanation {
    let summary = format!("every reading is stamped {time}, so the time of arrival stands in");
    Explanation { summary, evidence: vec![Evidence::Frozen], ..Explanation::default() }
}

/// "7.1, expected 2.0 to 3.2", with the digits that tell the three numbers apart.
pub fn against(value: f64, [low, high]: [f64; 2]) -> String {
    let outside = (value - high).max(low - value);
    let width = high - low;
    let scale = if outside > 0.0 { width.min(10.0 * outside).max(width / 100.0) } else { width };
    format!(
        "{}, expected {} to {}",
        rounded(value, scale),
        rounded(low, scale),
        rounded(high, scale)
    )
}

/// A number, to about a tenth of `scale`.
pub fn rounded(x: f64, scale: f64) -> String {
    // A tag that never varied has a range of next to nothing.
    let decimals =
        if scale < 1e-9 { 3.0 } else { (1.0 - scale.log10().floor()).clamp(0.0, 10.0) } as usize;
    let text = format!("{x:.decimals$}");
    if text.bytes().all(|byte| b"-0.".contains(&byte)) { text.replace('-', "") } else { text }
}

/// A value without the noise in the last digits that came from holding its `offset` in an `f32`.
pub fn tidy(x: f64, offset: f32) -> f64 {
    let scale = 10f64.powf((5.0 - f64::from(offset.abs()).log10().floor()).min(12.0));
    if offset == 0.0 || scale < 1.0 { x } else { (x * scale).round() / scale }
}

/// "45s", "12m" or "3h 5m".
pub fn duration(seconds: f64) -> String {
    let unit = match seconds {
        ..1.0 => 1.0,
        ..120.0 => 1e3,
        ..172_800.0 => 6e4,
        _ => 3.6e6,
    };
    format_duration(Duration::from_millis(((seconds * 1e3 / unit).round() * unit) as u64))
        .to_string()
}
