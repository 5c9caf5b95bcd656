//! The parsers of JSON and of timestamps, held to serde_json and jiff on seeded input.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use rand::prelude::*;
use serde_json::Value;

use super::json::Document;
use super::oracles::{compare_json, compare_timestamp};
use super::stamp::{DateOrder, Stamp};
use crate::engine::Time;

const LETTERS: &[char] =
    &['a', 'Z', '0', ' ', '"', '\'', '\\', '/', '\n', '\0', '{', ',', ':', 'é', '温', '😀'];

fn any_text(rng: &mut StdRng) -> String {
    (0..rng.random_range(0..6)).map(|_| *LETTERS.choose(rng).unwrap()).collect()
}

fn any_value(rng: &mut StdRng, depth: usize) -> Value {
    let items = 0..rng.random_range(0..5);
    match rng.random_range(0..if depth == 0 { 6 } else { 9 }) {
        0 => Value::Null,
        1 => rng.random::<bool>().into(),
        2 => (rng.random::<i64>() >> rng.random_range(0..64)).into(),
        3 => f64::from_bits(rng.random()).into(),
        4 => (f64::from(rng.random::<i32>()) / 1e3).into(),
        5 => any_text(rng).into(),
        6 => items.map(|_| any_value(rng, depth - 1)).collect(),
        _ => items.map(|_| (any_text(rng), any_value(rng, depth - 1))).collect(),
    }
}

/// Writes what is not ASCII as `\u` escapes, as Python does.
fn escaped(text: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(unit).collect()
}

#[test]
fn whatever_serde_json_reads_is_read_the_same() {
    let (mut rng, mut compared) = (StdRng::seed_from_u64(1), 0);
    for round in 0..6000 {
        let value = any_value(&mut rng, 4);
        let mut text = match round % 3 {
            0 => value.to_string(),
            1 => format!("{value:#}"),
            _ => escaped(&value.to_string()),
        };
        if rng.random() {
            let at = text.floor_char_boundary(rng.random_range(0..=text.len()));
            text.insert_str(
                at,
                ["0", "e1", "-", ".5", " ", "\\", "\"", ",", "[]"].choose(&mut rng).unwrap(),
            );
        }
        compared += usize::from(compare_json(&text));
    }
    assert!(compared > 3500, "{compared}");
}

#[test]
fn a_document_that_is_cut_short_is_never_read() {
    let (mut rng, mut document) = (StdRng::seed_from_u64(2), Document::default());
    for _ in 0..300 {
        let text = Value::Array(vec![any_value(&mut rng, 3)]).to_string();
        for (end, _) in text.char_indices() {
            assert!(document.parse(&text[..end]).is_err(), "{}", &text[..end]);
        }
    }
}

#[test]
fn whatever_jiff_writes_is_read_as_its_instant() {
    use DateOrder::{Dmy, Mdy};
    let formats = [
        ("%Y-%m-%dT%H:%M:%S%.f%:z", None),
        ("%Y-%m-%d %H:%M:%S%.9f %z", None),
        ("%Y%m%dT%H%M%S%.f%z", None),
        ("%a, %d %b %Y %H:%M:%S%.f %z", None),
        ("%A, %B %-d, %Y %-I:%M:%S%.f %p %z", None),
        ("%d.%m.%Y %H:%M:%S%.f %:z", Some(Dmy)),
        ("%-m/%-d/%Y %-I:%M:%S%.f %p %:z", Some(Mdy)),
    ];
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..2000 {
        let micros: i64 = rng.random_range(0..4_000_000_000_000_000);
        let micros = micros - micros % [1, 1000, 1_000_000].choose(&mut rng).unwrap();
        let offset = Offset::from_seconds(900 * rng.random_range(-48..=56)).unwrap();
        let zoned =
            Timestamp::from_microsecond(micros).unwrap().to_zoned_datetime(TimeZone::fixed(offset));
        for (format, order) in formats {
            let text = zoned.strftime(format).to_string();
            let read = Stamp::parse(&text, order).and_then(Stamp::instant);
            assert_eq!(read, Some(Time::from_micros(micros)), "{text}");
            compare_timestamp(&text);
        }
    }
}

#[test]
fn a_timestamp_with_any_digits_is_read_or_refused_as_jiff_does() {
    let mut rng = StdRng::seed_from_u64(4);
    for _ in 0..20_000 {
        let [year, month, day, hour, minute, second, hours, minutes] =
            [1970..2200, 0..14, 0..33, 0..26, 0..62, 0..62, 0..30, 0..62]
                .map(|range| rng.random_range(range));
        // ISO 8601 has 24:00 and leap seconds, which jiff refuses and holds at :59.
        if hour == 24 || second == 60 {
            continue;
        }
        let sign = ['+', '-'].choose(&mut rng).unwrap();
        let text = format!(
            "{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{sign}{hours:02}:{minutes:02}"
        );
        let theirs = text.parse::<Timestamp>().ok().map(Time::from);
        assert_eq!(Stamp::parse(&text, None).and_then(Stamp::instant), theirs, "{text}");
    }
}

#[test]
fn a_time_with_no_offset_lies_where_jiff_puts_it_in_a_zone() {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let (mut time, mut previous) = ("2024-01-01T00:00Z".parse::<Timestamp>().unwrap(), None);
    let mut rng = StdRng::seed_from_u64(5);
    for _ in 0..30_000 {
        time += jiff::SignedDuration::from_secs(rng.random_range(1..2400));
        let text = zone.to_datetime(time).to_string();
        previous = Stamp::parse(&text, None).map(|stamp| stamp.in_zone(&zone, previous));
        assert_eq!(previous, Some(time.into()), "{text}");
    }
}
