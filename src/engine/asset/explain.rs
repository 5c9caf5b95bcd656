//! Puts evidence into numbers and one plain sentence.

use std::time::Duration;

use humantime_serde::re::humantime::format_duration;

use super::judge::Judgement;
use super::tags::Tag;
use crate::engine::model::Model;
use crate::engine::model::lane::*;
use crate::engine::model::views::Views;
use crate::engine::{Contribution, Evidence, Explanation};

/// The most tags that an explanation lists.
const LEADING: usize = 3;
/// In a machine with several modes, a tag is expected within this many spreads of the nearest.
const BAND: f32 = 4.0;

/// One reading with all that is known of it.
pub struct Case<'a> {
    pub model: &'a Model,
    pub views: &'a Views,
    pub judgement: &'a Judgement,
    pub values: &'a [f32],
    pub tags: &'a [Tag],
}

/// The range in which a tag's value is expected, given the reading's `values`.
pub fn band(model: &Model, values: &[f32], tag: usize) -> Option<[f32; 2]> {
    let [low, high] = model.limits.gauge(1 + tag).range(VALUE);
    let modes = &model.context.modes;
    let mode = modes.nearest(values);
    let (centre, reach) = (*mode.centre.get(tag)?, BAND / mode.precision[tag]);
    let band = if modes.len() == 1 && high.is_finite() {
        [low, high]
    } else {
        [low.max(centre - reach), high.min(centre + reach)]
    };
    (band[1] - band[0]).is_finite().then_some(band)
}

impl Case<'_> {
    /// Explains a flagged reading, given each tag's weight and the tag to name.
    pub fn explain(&self, weights: &[f32], cause: usize) -> Explanation {
        let mut fired = Vec::new();
        for (lane, severities) in self.judgement.severities.iter().enumerate() {
            let beyond = severities.iter().enumerate().filter(|(_, severity)| **severity > 1.0);
            fired.extend(beyond.map(|(channel, &severity)| (severity, evidence(lane, channel))));
        }
        fired.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut evidence = Vec::new();
        for (_, kind) in fired {
            if !evidence.contains(&kind) {
                evidence.push(kind);
            }
        }

        // Tags well inside their limits have no part in it, however many they are.
        let floor = weights.iter().fold(0.0, |most: f32, &weight| most.max(weight)).min(1.0) * 0.8;
        let mut leading: Vec<_> =
            (0..weights.len()).filter(|&tag| weights[tag] >= floor && tag != cause).collect();
        leading.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        leading.insert(0, cause);
        let total = leading.iter().map(|&tag| weights[tag]).sum::<f32>().max(f32::MIN_POSITIVE);
        let contribution = |&tag: &usize| {
            let (shown, expected) = self.compare(tag, self.view(tag)).unzip();
            let (value, share) = (shown.or(self.value(tag)), weights[tag] / total);
            Contribution { tag: self.tags[tag].name.clone(), value, expected, share }
        };
        Explanation {
            summary: self.sentence(cause),
            tags: leading.iter().take(LEADING).map(contribution).collect(),
            evidence,
            path_length: Some(self.views.path_length).filter(|length| !length.is_nan()),
            usual_path_length: Some(self.model.usual_path_length),
        }
    }

    /// The plainest of a tag's views that is beyond its limit.
    fn view(&self, tag: usize) -> Option<usize> {
        let severities = &self.judgement.severities[1 + tag];
        [VALUE, LEVEL, MODE, DAILY, RELATION, DWELL, STEP, ACTIVITY]
            .into_iter()
            .find(|&view| severities[view] > 1.0)
    }

    fn value(&self, tag: usize) -> Option<f64> {
        Some(self.tags[tag].unconvert(self.values[tag]))
            .filter(|x| !x.is_nan())
            .map(|x| tidy(x, self.values[tag]))
    }

    /// What a view shows, and the range that it expects of that, both in the tag's own unit.
    fn compare(&self, tag: usize, view: Option<usize>) -> Option<(f64, [f64; 2])> {
        let (lane, gauge) = (&self.views.lanes[1 + tag], self.model.limits.gauge(1 + tag));
        let mode = self.model.context.modes.nearest(self.values);
        // Each of these views is a distance from some expectation, in some unit.
        let (view, expectation, unit) = match view {
            Some(LEVEL) => (LEVEL, 0.0, 1.0),
            Some(MODE) => (MODE, mode.centre[tag], 1.0 / mode.precision[tag]),
            Some(DAILY) => (DAILY, self.views.usual_now(tag), 1.0),
            Some(STEP) => (STEP, lane[VALUE] - lane[STEP], 1.0),
            Some(RELATION) => {
                let unit = self.model.context.relations.unit(tag) / mode.precision[tag];
                (RELATION, lane[VALUE] - self.views.joint.residuals[tag] * unit, unit)
            }
            _ => {
                let band = band(self.model, self.values, tag)?;
                return Some((self.value(tag)?, self.tags[tag].unconvert_range(band)));
            }
        };
        let value = |x: f32| expectation + x * unit;
        // A mean is only just beyond its limit when it is flagged, so the limit would say little.
        let range = if view == STEP { gauge.range(view) } else { gauge.usual(view) };
        let range = self.tags[tag].unconvert_range(range.map(value));
        let shown = value(lane[view]);
        Some((tidy(self.tags[tag].unconvert(shown), shown), range))
    }

    fn sentence(&self, index: usize) -> String {
        let (tag, view) = (&self.tags[index], self.view(index));
        let (lane, gauge) = (&self.views.lanes[1 + index], self.model.limits.gauge(1 + index));
        let unit = if tag.signal.counter { " per second" } else { "" };
        let name = format!("{}{unit}", tag.name);
        let Some((shown, range)) = self.compare(index, view) else {
            return format!("{name} leads an unusual combination of tags");
        };
        let compared = against(shown, range);
        match view {
            Some(VALUE) => format!("{name} {compared}"),
            Some(LEVEL | MODE) => format!("{name} averages {compared}"),
            Some(DAILY) => format!("{name} averages {compared} at this time of day"),
            Some(RELATION) => format!("{name} averages {compared} given the other tags"),
            Some(STEP) => format!("{name} jumped to {compared}"),
            Some(DWELL) => {
                let limit = gauge.range(DWELL)[usize::from(lane[DWELL] > 0.0)];
                let [stayed, most] =
                    [lane[DWELL], limit].map(|root| duration(f64::from(root * root)));
                format!("{name} has stayed at {shown} for {stayed}, expected at most {most}")
            }
            Some(_) => {
                let unroot = |root: f32| f64::from(root.max(0.0).powi(2));
                let (step, range) = (unroot(lane[ACTIVITY]), gauge.usual(ACTIVITY).map(unroot));
                let how = if step > range[1] { "more" } else { "less" };
                format!("{name} fluctuates {how} than usual: by {}", against(step, range))
            }
            None => {
                let value = rounded(shown, range[1] - range[0]);
                format!("{name} {value} leads an unusual combination of tags")
            }
        }
    }
}

/// An explanation that concerns one tag and one kind of evidence.
fn single(
    tag: &Tag,
    evidence: Evidence,
    value: Option<f64>,
    expected: Option<[f64; 2]>,
    summary: String,
) -> Explanation {
    let tags = vec![Contribution { tag: tag.name.clone(), value, expected, share: 1.0 }];
    Explanation { summary, tags, evidence: vec![evidence], ..Explanation::default() }
}

/// Explains a value outside its hard limits.
pub fn breach(tag: &Tag, value: f64) -> Explanation {
    let [min, max] = tag.hard_limits();
    let (side, limit) = if value > max { ("above", max) } else { ("below", min) };
    let summary = format!("{} {value}, {side} its limit of {limit}", tag.name);
    single(
        tag,
        Evidence::Limit,
        Some(value),
        (max - min).is_finite().then_some([min, max]),
        summary,
    )
}

/// Explains a tag's sensor fault.
pub fn sensor(tag: &Tag, fault: Evidence) -> Explanation {
    let (name, last, time) = (&tag.name, tag.sensor.last, duration(tag.sensor.faulty_seconds()));
    let summary = match fault {
        Evidence::Frozen => format!("{name} has been frozen at {last} for {time}"),
        Evidence::Missing => format!("{name} has been missing for {time}"),
        _ if last.abs() < 1e12 => format!("{name} reads {last}, which is no measurement"),
        _ => format!("{name} reads {last:e}, which is no measurement"),
    };
    let value = Some(last).filter(|x| x.is_finite() && fault != Evidence::Missing);
    single(tag, fault, value, tag.sensor.range, summary)
}

/// Explains an asset's silence.
pub fn silence(seconds: f64, interval: f64) -> Explanation {
    let summary = format!(
        "no reading for {}, expected one about every {}",
        duration(seconds),
        duration(interval)
    );
    Explanation { summary, evidence: vec![Evidence::Silent], ..Explanation::default() }
}

/// Explains a tag's creep from the baseline, given its mean and the range expected of that.
pub fn creep(tag: &Tag, (mean, range): (f32, [f32; 2])) -> Explanation {
    let (mean, range) = (tag.unconvert(mean), tag.unconvert_range(range));
    let summary = format!("{} has crept to {} when healthy", tag.name, against(mean, range));
    single(tag, Evidence::Baseline, Some(mean), Some(range), summary)
}

/// "7.1, expected 2.0 to 3.2", with the digits that tell the three numbers apart.
fn against(value: f64, [low, high]: [f64; 2]) -> String {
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
fn rounded(x: f64, scale: f64) -> String {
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
fn duration(seconds: f64) -> String {
    let unit = match seconds {
        ..1.0 => 1.0,
        ..120.0 => 1e3,
        ..172_800.0 => 6e4,
        _ => 3.6e6,
    };
    format_duration(Duration::from_millis(((seconds * 1e3 / unit).round() * unit) as u64))
        .to_string()
}
