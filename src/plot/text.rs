//! Numbers, spans and times as people read them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine::Time;

/// The most significant digits: about all that an `f32` holds.
const MOST_DIGITS: f64 = 7.0;

/// A measurement to four significant digits, or a dash if it is missing.
pub fn number(value: f64) -> String {
    let [text] = numbers([value]);
    text
}

/// Measurements that are read side by side, with further digits where they need them to differ.
pub fn numbers<const N: usize>(values: [f64; N]) -> [String; N] {
    let distances = values.iter().flat_map(|a| values.iter().map(move |b| a - b));
    let nearest = distances.filter(|distance| *distance > 0.0).fold(f64::INFINITY, f64::min);
    values.map(|value| {
        let magnitude = value.abs().log10().floor();
        let digits = (magnitude - nearest.log10().floor() + 1.0).clamp(4.0, MOST_DIGITS);
        match value {
            _ if !value.is_finite() => "–".to_owned(),
            0.0 => "0".to_owned(),
            _ if !(1e-4..1e9).contains(&value.abs()) => format!("{value:.*e}", digits as usize - 2),
            _ if digits - magnitude <= 1.0 => format!("{value:.0}"),
            _ => {
                let text = format!("{value:.*}", (digits - magnitude) as usize - 1);
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
        }
    })
}

/// A range of measurements, such as "2 to 3.2".
pub fn range(range: [f64; 2]) -> String {
    numbers(range).join(" to ")
}

/// "7.1, expected 2 to 3.2", or only the value if nothing was expected.
pub fn against(value: f64, [low, high]: [f64; 2]) -> String {
    let is_expected = low.is_finite();
    let [value, low, high] = numbers([value, low, high]);
    if is_expected { format!("{value}, expected {low} to {high}") } else { value }
}

/// A multiple of a limit. A tag that never varied has next to no limit, so large ones say nothing.
pub fn multiple(multiple: f32) -> String {
    if multiple >= 100.0 { "over 100".to_owned() } else { format!("{multiple:.1}") }
}

/// A count with its thousands set apart.
pub fn count(count: impl TryInto<u64>) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        small @ ..1_000 => small.to_string(),
        large => format!("{},{:03}", self::count(large / 1_000), large % 1_000),
    }
}

/// A count and its noun, such as "1 asset" or "2 assets".
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// A length of time in its largest fitting unit.
pub fn span(seconds: f64) -> String {
    match seconds.max(0.0) {
        seconds @ ..90.0 => format!("{seconds:.0} s"),
        seconds @ ..5_400.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0} h", seconds / 3_600.0),
        seconds => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// A date and a time of day.
pub fn time(time: Time, zone: &TimeZone) -> String {
    zone.to_datetime(Timestamp::from(time)).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Writes times for one reader.
pub struct Clock {
    pub zone: TimeZone,
    /// The present, whose date goes without saying. A report may be read on any day.
    pub now: Option<Time>,
}

impl Clock {
    pub fn of_report(zone: &TimeZone) -> Self {
        Self { zone: zone.clone(), now: None }
    }

    pub fn zone_name(&self) -> String {
        let offset = || format!("UTC{}", self.zone.to_offset(Timestamp::now()));
        self.zone.iana_name().map_or_else(offset, String::from)
    }

    /// A time, with its day unless that is today.
    pub fn time(&self, time: Time) -> String {
        self.on_day_of(time, self.now)
    }

    /// A time, with its day unless that is the day of an `earlier` one beside it.
    pub fn time_after(&self, time: Time, earlier: Time) -> String {
        self.on_day_of(time, Some(earlier))
    }

    fn on_day_of(&self, time: Time, known: Option<Time>) -> String {
        let local = |time: Time| self.zone.to_datetime(time.into());
        let is_known = known.is_some_and(|known| local(known).date() == local(time).date());
        local(time).strftime(if is_known { "%H:%M:%S" } else { "%a %Y-%m-%d %H:%M:%S" }).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_plainly() {
        let cases = [0.0, 100.0, -7.123_456, 1_480.4, 0.000_25, 3e12, f64::NAN].map(number);
        assert_eq!(cases, ["0", "100", "-7.123", "1480", "0.00025", "3.00e12", "–"]);
        assert_eq!(numbers([1_480.26, 1_480.18, 1_480.22]), ["1480.26", "1480.18", "1480.22"]);
        assert_eq!(against(7.123_45, [2.0, 3.2]), "7.123, expected 2 to 3.2");
        assert_eq!([count(999), count(1_002_003)], ["999", "1,002,003"]);
        assert_eq!([counted(1, "tag"), counted(0, "tag")], ["1 tag", "0 tags"]);
    }
}
