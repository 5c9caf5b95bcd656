//! The values of commands' fields, read from text.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{Refusal, malformed};
use crate::engine::{Period, Time};

/// The longest id, and name of a fault or an operator.
pub const NAME_BYTES: usize = 200;
const NOTE_BYTES: usize = 1_000;

pub fn name(text: &str) -> Result<String, String> {
    within(text, NAME_BYTES)
}

pub fn fault(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("it must not be blank".into()) } else { name(text) }
}

pub fn note(text: &str) -> Result<String, String> {
    within(text, NOTE_BYTES)
}

fn within(text: &str, bytes: usize) -> Result<String, String> {
    if text.len() > bytes {
        return Err(format!("it must be at most {bytes} bytes"));
    }
    Ok(text.trim().to_owned())
}

/// A time, which may name no zone.
#[derive(Debug, Clone, Copy)]
pub enum Moment {
    Instant(Timestamp),
    Local(DateTime),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let moment = text.parse().map(Self::Instant).or_else(|_| text.parse().map(Self::Local));
        moment.map_err(|_| "a time reads like 2027-01-04 06:00 or 2027-01-04T06:00:00Z")
    }
}

impl Moment {
    pub fn resolve(self, zone: &TimeZone) -> Result<Time, Refusal> {
        match self {
            Self::Instant(instant) => Ok(instant.into()),
            Self::Local(local) => {
                let zoned = local.to_zoned_datetime(zone.clone()).map_err(malformed)?;
                Ok(zoned.timestamp().into())
            }
        }
    }
}

/// Two times with `..` between them.
#[derive(Debug, Clone, Copy)]
pub struct Span(Moment, Moment);

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) =
            text.split_once("..").ok_or("a period reads like 2026-03-01..2026-03-09")?;
        Ok(Self(from.parse()?, to.parse()?))
    }
}

impl Span {
    pub fn resolve(self, zone: &TimeZone) -> Result<Period, Refusal> {
        let (from, to) = (self.0.resolve(zone)?, self.1.resolve(zone)?);
        if from >= to {
            return Err(malformed("a period must end after it begins"));
        }
        Ok(Period { from, to })
    }
}
