//! Times as people type them.

use humantime_serde::re::humantime::parse_duration;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::engine::Time;

/// Reads RFC 3339, a date or time that is local to `zone`, or how long before `now`.
pub fn parse_time(text: &str, zone: &TimeZone, now: Time) -> Result<Time, &'static str> {
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago = || Some(now - parse_duration(text).ok()?);
    let time = text.parse::<Timestamp>().ok().or_else(local).map(Time::from).or_else(ago);
    time.ok_or("it must read like 2027-01-04T06:00:00Z, '2027-01-04 06:00' or 12h")
}
