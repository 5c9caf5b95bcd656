//! The metrics and the health checks.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use super::Handle;
use crate::config::Settings;

/// Every route.
pub fn router(handle: Handle, _: &Settings) -> anyhow::Result<Router> {
    let unavailable = |cause: String| (StatusCode::SERVICE_UNAVAILABLE, cause);
    let metrics = async move |handle: State<Handle>| {
        handle.metrics().await.map_err(|stopped| unavailable(stopped.to_string()))
    };
    let ready = async move |handle: State<Handle>| handle.ready().map_err(unavailable);
    Ok(Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
        .with_state(handle))
}
