//! An axis: its range and its labelled ticks.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

/// As many labels as fit side by side on a phone.
const MAX_TICKS: usize = 5;

/// Beyond this, the width of a range overflows.
const MAX_VALUE: f64 = 1e300;

const DAY: i64 = 86_400;

/// The steps of a clock, in seconds. Past the last, steps are months.
const TIME_STEPS: [i64; 21] = [
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1_800,
    3_600,
    7_200,
    10_800,
    21_600,
    43_200,
    DAY,
    2 * DAY,
    7 * DAY,
    14 * DAY,
];

#[derive(Debug, Clone)]
pub struct Axis {
    pub range: [f64; 2],
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis over exactly this range, with round ticks. An empty or missing range is widened.
    pub fn over(range: [f64; 2]) -> Self {
        let [low, high] = widen(range);
        // The search for round numbers is only dependable near 1, so it gets a scaled range.
        let unit = 10_f64.powf((high - low).log10().floor());
        let ticks = RangedCoordf64::from(low / unit..high / unit).key_points(MAX_TICKS);
        let step = ticks.get(1).map_or(1.0, |second| second - ticks[0]) * unit;
        let decimals = (-(step * 1.001).log10().floor()).max(0.0) as usize;
        let largest = low.abs().max(high.abs());
        let label = |tick: f64| match tick {
            _ if tick.abs() < step / 2.0 => "0".to_owned(),
            _ if (1e-4..1e7).contains(&largest) => format!("{tick:.decimals$}"),
            _ => format!("{tick:.*e}", (largest / step).log10().floor().clamp(0.0, 4.0) as usize),
        };
        let ticks = ticks.iter().map(|tick| (tick * unit, label(tick * unit))).collect();
        Self { range: [low, high], ticks }
    }

    /// An axis with some room around this range.
    pub fn around(range: [f64; 2]) -> Self {
        let [low, high] = widen(range);
        let room = (high - low) * 0.08;
        Self::over([low - room, high + room])
    }

    /// An axis of seconds since 1970, with ticks at round local times.
    pub fn of_time([low, high]: [f64; 2], zone: &TimeZone) -> Self {
        let least = ((high - low) / MAX_TICKS as f64).ceil() as i64;
        let offset = i64::from(zone.to_offset(timestamp(low)).seconds());
        let Some(step) = TIME_STEPS.into_iter().find(|step| *step >= least) else {
            return Self { range: [low, high], ticks: month_ticks([low, high], least, zone) };
        };
        let first = ((low.ceil() as i64 + offset + step - 1).div_euclid(step)) * step - offset;
        let ticks = (0..).map(|n| (first + n * step) as f64).take_while(|tick| *tick <= high);
        let ticks = ticks.map(|tick| (tick, time_label(tick, step as f64, zone))).collect();
        Self { range: [low, high], ticks }
    }

    /// How far along the axis a value lies, from 0 to 100.
    pub fn percent(&self, value: f64) -> f64 {
        let [low, high] = self.range;
        ((value - low) / (high - low) * 100.0).clamp(0.0, 100.0)
    }
}

/// A time, as finely as ticks `step` seconds apart need.
pub fn time_label(seconds: f64, step: f64, zone: &TimeZone) -> String {
    let time = zone.to_datetime(timestamp(seconds));
    let format = match step as i64 {
        ..60 => "%H:%M:%S",
        60..DAY if time.time() != jiff::civil::Time::MIN => "%H:%M",
        step if step <= 14 * DAY => "%-d %b",
        _ => "%b %Y",
    };
    time.strftime(format).to_string()
}

/// Ticks on the first of a month, about `least` seconds apart or more.
fn month_ticks([low, high]: [f64; 2], least: i64, zone: &TimeZone) -> Vec<(f64, String)> {
    let months = least / (30 * DAY) + 1;
    let step =
        [1, 2, 3, 6].into_iter().find(|step| *step >= months).unwrap_or((months + 11) / 12 * 12);
    let first = i64::from(zone.to_datetime(timestamp(low)).year()) * 12;
    let ticks = (first..).step_by(step as usize).map_while(|month| {
        let date = Date::new(i16::try_from(month / 12).ok()?, (month % 12 + 1) as i8, 1).ok()?;
        let seconds = zone.to_timestamp(date.into()).ok()?.as_second() as f64;
        (seconds <= high).then(|| (seconds, time_label(seconds, least as f64, zone)))
    });
    ticks.filter(|(seconds, _)| *seconds >= low).collect()
}

fn timestamp(seconds: f64) -> Timestamp {
    crate::engine::Time::from_micros((seconds * 1e6) as i64).into()
}

fn widen(range: [f64; 2]) -> [f64; 2] {
    let [low, high] = range.map(|end| end.clamp(-MAX_VALUE, MAX_VALUE));
    if low.is_nan() || high.is_nan() {
        [0.0, 1.0]
    } else if high - low > (low.abs() * 1e-9).max(1.0 / MAX_VALUE) {
        [low, high]
    } else {
        let room = (low.abs() * 0.01).max(0.5);
        [low - room, low + room]
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::offset;

    use super::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn close_values_get_labels_that_differ() {
        assert_eq!(labels(Axis::over([1_480.005, 1_480.035])), ["1480.01", "1480.02", "1480.03"]);
    }

    #[test]
    fn any_range_gives_a_few_ticks_within_it() {
        let ends = [f64::MIN, -1e17, -1.0, 0.0, 1e-320, 1e-20, 1.0, 1.0 + 1e-15, 1e17, f64::MAX];
        for (index, low) in ends.iter().enumerate() {
            for high in ends[index..].iter().chain([&f64::NAN]) {
                let axis = Axis::around([*low, *high]);
                assert!((1..=MAX_TICKS + 1).contains(&axis.ticks.len()), "{axis:?}");
                assert!(axis.ticks.iter().all(|(tick, _)| axis.percent(*tick).is_finite()));
            }
        }
    }

    #[test]
    fn time_ticks_are_round_in_the_local_zone() {
        let axis = Axis::of_time([3_600.0, 90_000.0], &TimeZone::fixed(offset(2)));
        assert_eq!(labels(axis), ["06:00", "12:00", "18:00", "2 Jan"]);
        let axis = Axis::of_time([1e6, 2e7], &TimeZone::UTC);
        assert_eq!(labels(axis), ["Mar 1970", "May 1970", "Jul 1970"]);
    }
}
