//! The API for what has happened: the history, alarm records and archived readings. It reads the
//! state folder, so scoring does not wait for it.

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Failure;
use super::api::Answer;
use super::view::alarm::AlarmQuery;
use super::view::inbox::InboxQuery;
use super::view::read;
use crate::archive::{self, Frame, Range};
use crate::engine::Time;
use crate::review::Inbox;
use crate::service::Handle;
use crate::state::{self, AlarmRecord, Reader, Record, Selection};

/// Records in an answer, unless it is asked for others, and the most that it can be asked for.
const RECORDS: u32 = 1_000;
const MOST_RECORDS: u32 = 10_000;
/// Rows of readings in an answer: about one for each pixel of a chart.
const POINTS: usize = 1_000;
/// An answer of more rows than that has at most this many values.
const MOST_VALUES: usize = 1_000_000;

type Asked<T> = Result<Query<T>, QueryRejection>;

pub fn routes() -> Router<Handle> {
    Router::new()
        .route("/api/history", get(history))
        .route("/api/alarms", get(alarms))
        .route("/api/alarm", get(alarm))
        .route("/api/inbox", get(inbox))
        .route("/api/readings", get(readings))
}

fn limited(Query(selection): Query<Selection>) -> Result<Selection, Failure> {
    let limit = selection.limit.unwrap_or(RECORDS);
    if limit > MOST_RECORDS {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "`limit` must be at most 10000"));
    }
    Ok(Selection { limit: Some(limit), ..selection })
}

async fn history(handle: State<Handle>, selection: Asked<Selection>) -> Answer<Vec<Record>> {
    let selection = limited(selection?)?;
    read(&handle, move |dir| Ok(Json(Reader::open(dir)?.history(&selection)?))).await
}

async fn alarms(handle: State<Handle>, selection: Asked<Selection>) -> Answer<Vec<AlarmRecord>> {
    let selection = limited(selection?)?;
    read(&handle, move |dir| Ok(Json(Reader::open(dir)?.alarms(&selection)?))).await
}

async fn alarm(handle: State<Handle>, query: Asked<AlarmQuery>) -> Answer<AlarmRecord> {
    let found = query?.record(&handle).await?.map(|(record, _)| Json(record));
    found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "no such alarm"))
}

async fn inbox(handle: State<Handle>, query: Asked<InboxQuery>) -> Answer<Inbox> {
    Ok(Json(query?.fetch(&handle, &TimeZone::UTC).await?))
}

#[derive(Deserialize)]
struct ReadingsQuery {
    asset: String,
    from: Option<Time>,
    to: Option<Time>,
    points: Option<std::num::NonZeroUsize>,
}

/// `tag` may be repeated, which only the list of all pairs shows.
async fn readings(
    handle: State<Handle>,
    query: Asked<ReadingsQuery>,
    pairs: Asked<Vec<(String, String)>>,
) -> Answer<Frame> {
    let Query(ReadingsQuery { asset, from, to, points }) = query?;
    let tags = pairs?.0.into_iter().filter(|(key, _)| key == "tag").map(|(_, tag)| tag).collect();
    let (points, unwritten) =
        (points.map_or(POINTS, usize::from), handle.unarchived(&asset).await?);
    let range = Range { asset, from, to, tags };
    read(&handle, move |dir| {
        let archive = archive::Reader::open(dir)?.with_unwritten(unwritten);
        if points > POINTS && points.saturating_mul(archive.tags(&range)?.len().max(1)) > MOST_VALUES {
            let cause = "`points` times the tags must be at most a million: ask for fewer, or use `isowatch export`";
            return Err(Failure::new(StatusCode::BAD_REQUEST, cause));
        }
        Ok(Json(archive.frame(&range, points)?))
    })
    .await
}

impl From<state::Error> for Failure {
    fn from(error: state::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}
