//! The page, the JSON API, the metrics and the health checks.

mod api;
mod guard;
mod page;
mod past;
mod server;
mod view;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use maud::html;
use serde_json::json;

use super::{Handle, Refusal, Stopped};
use crate::config::Settings;
use crate::engine::CommandError;
use guard::Guard;
pub(super) use server::serve;
use view::health::Comparer;

/// Only commands have a body: the longest asset name and a few words.
const MAX_BODY_BYTES: usize = 16 << 10;

/// Every route, behind its guard.
pub fn router(handle: Handle, settings: &Settings) -> anyhow::Result<Router> {
    let guard = Guard::new(&settings.http)?;
    let private = page::routes().merge(api::routes()).merge(past::routes());
    Ok(Router::new()
        .merge(private.route_layer(from_fn_with_state(guard.clone(), guard::private)))
        .route("/metrics", get(metrics).route_layer(from_fn_with_state(guard, guard::metrics)))
        .route("/healthz", get(healthy))
        .route("/readyz", get(ready))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(Extension(Comparer::new(handle.clone())))
        .layer(from_fn(in_words_for_people))
        .layer(map_response(guard::harden))
        .with_state(handle))
}

async fn metrics(handle: State<Handle>) -> Result<impl IntoResponse, Failure> {
    let format = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((format, handle.metrics().await?))
}

/// Asks the scoring thread, so that a probe times out if that is stuck.
async fn healthy(handle: State<Handle>) -> Result<&'static str, Failure> {
    Ok(handle.inspect(|_| "ok\n").await?)
}

/// Anyone may ask, so the cause, which names the broker, is left to the log and the page.
async fn ready(handle: State<Handle>) -> Result<&'static str, Failure> {
    let unready = |_| {
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, "not connected and subscribed to the broker")
    };
    handle.ready().map(|()| "ok\n").map_err(unready)
}

/// Shows a refusal as a page to a browser that has been sent to one.
async fn in_words_for_people(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|types| types.contains("text/html"))
        && !request.uri().path().starts_with("/api/");
    let mut response = next.run(request).await;
    match response.extensions_mut().remove() {
        Some(Failure(status, cause)) if wants_page => {
            // The style sheet is behind the same guard.
            let body =
                html! { h1 { "isowatch cannot show this page" } p { "The cause: " (cause) "." } };
            (status, Html(crate::plot::parts::document("isowatch", html! {}, body))).into_response()
        }
        _ => response,
    }
}

/// A refusal, sent as `{"error": cause}`.
#[derive(Clone)]
struct Failure(StatusCode, String);

impl Failure {
    fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(status, cause.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Extension(self.clone()), Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, stopped)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Engine(error) => error.into(),
            Refusal::NotSaving | Refusal::Unsaved => {
                Self::new(StatusCode::INSUFFICIENT_STORAGE, refusal)
            }
            Refusal::Inapplicable(_) => Self::new(StatusCode::CONFLICT, refusal),
            _ => Self::new(StatusCode::BAD_REQUEST, refusal),
        }
    }
}

impl From<CommandError> for Failure {
    fn from(error: CommandError) -> Self {
        let is_unknown = error == CommandError::UnknownAsset;
        Self::new(if is_unknown { StatusCode::NOT_FOUND } else { StatusCode::CONFLICT }, error)
    }
}
