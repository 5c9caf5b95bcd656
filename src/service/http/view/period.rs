//! The period that an address asks for.

use axum::http::StatusCode;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::engine::Time;
use crate::review::parse_time;
use crate::service::http::Failure;

/// Each end is a time, or how long ago. One that is empty is not given.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PeriodQuery {
    pub from: String,
    pub to: String,
}

impl PeriodQuery {
    /// Its ends, the earlier first. A time with no offset is one of `zone`.
    pub fn ends(&self, zone: &TimeZone, now: Time) -> Result<[Option<Time>; 2], Failure> {
        let end = |name: &str, text: &str| {
            let time = (!text.is_empty()).then(|| parse_time(text, zone, now)).transpose();
            time.map_err(|rule| Failure::new(StatusCode::BAD_REQUEST, format!("`{name}`: {rule}")))
        };
        Ok(match [end("from", &self.from)?, end("to", &self.to)?] {
            [Some(from), Some(to)] => [Some(from.min(to)), Some(from.max(to))],
            ends => ends,
        })
    }
}
