//! The inbox.

use axum::http::StatusCode;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};

use super::period::PeriodQuery;
use super::read;
use crate::engine::Time;
use crate::review::{Category, Filter, Inbox};
use crate::service::http::Failure;
use crate::service::{Handle, now};
use crate::state::Reader;

/// The most entries in one answer.
const MOST_ENTRIES: usize = 1_000;

/// Which entries to list. A field that is empty, as a form sends it, is not given.
#[derive(Deserialize)]
#[serde(default)]
pub struct InboxQuery {
    pub search: String,
    pub kind: String,
    pub from: String,
    pub to: String,
    pub reviewed: bool,
    /// With both, only the alarms raised between them are listed, each by itself.
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub offset: usize,
    pub limit: usize,
}

impl Default for InboxQuery {
    fn default() -> Self {
        let (search, kind, from, to) = Default::default();
        Self {
            search,
            kind,
            from,
            to,
            reviewed: false,
            first: None,
            last: None,
            offset: 0,
            limit: 50,
        }
    }
}

impl InboxQuery {
    pub async fn fetch(&self, handle: &Handle, zone: &TimeZone) -> Result<Inbox, Failure> {
        let kind: StrDeserializer<Error> = self.kind.as_str().into_deserializer();
        let category = (!self.kind.is_empty()).then(|| Category::deserialize(kind)).transpose();
        let filter = Filter {
            period: PeriodQuery { from: self.from.clone(), to: self.to.clone() }
                .ends(zone, now())?,
            search: self.search.clone(),
            category: category
                .map_err(|why| Failure::new(StatusCode::BAD_REQUEST, format!("`kind`: {why}")))?,
            reviewed: self.reviewed,
            raised: self.first.zip(self.last).map(Into::into),
        };
        let (offset, limit) = (self.offset, self.limit.min(MOST_ENTRIES));
        read(handle, move |dir| Ok(Inbox::read(&Reader::open(dir)?, &filter, offset, limit)?)).await
    }
}
