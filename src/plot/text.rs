//! Numbers, spans and times as people read them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine::Time;

/// A measurement to four significant digits, or a dash if it is missing.
pub fn number(value: f64) -> String {
    if !value.is_finite() {
        return "–".to_owned();
    }
    if value != 0.0 && !(1e-4..1e9).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 7.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// A range of measurements, such as "2 to 3.2".
pub fn range([low, high]: [f64; 2]) -> String {
    format!("{} to {}", number(low), number(high))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_plainly() {
        let cases = [0.0, 100.0, -7.123_456, 1_480.4, 0.000_25, 3e12, f64::NAN].map(number);
        assert_eq!(cases, ["0", "100", "-7.123", "1480", "0.00025", "3.00e12", "–"]);
        assert_eq!([count(999), count(1_002_003)], ["999", "1,002,003"]);
        assert_eq!([counted(1, "tag"), counted(0, "tag")], ["1 tag", "0 tags"]);
    }
}
