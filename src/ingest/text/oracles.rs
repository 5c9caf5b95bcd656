//! Holds the parsers of JSON and of timestamps to serde_json and jiff, for tests and fuzzing.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::json::{Document, Json, Kind};
use super::stamp::{DateOrder, Stamp, time_of_day};
use crate::engine::Time;
use crate::ingest::Rejection;

/// Panics if serde_json reads `text` and our parser reads it otherwise. Returns whether it compared.
pub fn compare_json(text: &str) -> bool {
    let ours = Document::default().parse(text).map(to_value);
    match serde_json::from_str(text) {
        Ok(theirs) if ours != Err(Rejection::TooDeep) => {
            assert_eq!(ours, Ok(with_floats(theirs)), "{text}");
            true
        }
        _ => false,
    }
}

/// Reads `text` in every way, and panics if jiff takes it for another instant.
pub fn compare_timestamp(text: &str) {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("a valid rule");
    for order in [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd] {
        let time = Stamp::parse(text, Some(order)).map(|stamp| stamp.in_zone(&zone, None));
        assert!(time.is_none_or(|time| !time.to_string().is_empty()));
    }
    time_of_day(text);
    let ours = Stamp::parse(text, None).and_then(Stamp::instant);
    if let (Some(ours), Ok(theirs)) = (ours, text.parse::<Timestamp>()) {
        // jiff holds a leap second at :59, and rounds toward 1970 where we round down.
        let allowed = if text.contains("60") { 1.000_001 } else { 0.000_001 };
        assert!(ours.seconds_since(Time::from(theirs)).abs() <= allowed, "{text}: {ours}");
    }
}

/// The value with every number as a float, which is all that `Json` has.
fn with_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(with_floats).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key, with_floats(value))).collect()
        }
        other => other,
    }
}

fn to_value(json: Json<'_>) -> Value {
    match json.kind() {
        Kind::Null => Value::Null,
        Kind::Bool(on) => on.into(),
        Kind::Number(number) => number.into(),
        Kind::Text => json.text().into(),
        Kind::Array => json.children().map(to_value).collect(),
        Kind::Object => json.children().map(|member| (member.key(), to_value(member))).collect(),
    }
}
