//! The JSON API: the page's data, and its commands.

use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde_json::{Map, Value, json};

use super::Failure;
use super::view::asset::{Asset, AssetQuery, READINGS};
use super::view::fleet::{Fleet, FleetQuery};
use super::view::health::{Comparer, Ranking};
use super::view::messages::Messages;
use crate::engine::CommandError;
use crate::service::{Handle, Order};
use crate::state::LiveChange;

pub(super) type Answer<T> = Result<Json<T>, Failure>;

pub fn routes() -> Router<Handle> {
    Router::new()
        .route("/api/status", get(status))
        .route("/api/assets", get(assets))
        .route("/api/asset", get(asset))
        .route("/api/health", get(health))
        .route("/api/siblings", get(siblings))
        .route("/api/messages", get(messages))
        .route("/api/changes", get(changes))
        .route("/api/command", post(command))
}

async fn status(handle: State<Handle>) -> Json<Value> {
    let (broker, ready) = (&handle.settings().broker, handle.ready());
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "instance": handle.instance(),
        "broker": broker.address().to_string(),
        "topics": broker.topics,
        "ready": ready.is_ok(),
        "cause": ready.err(),
        "saving": handle.is_saving(),
        "cautions": handle.cautions(),
    }))
}

async fn assets(
    handle: State<Handle>,
    query: Result<Query<FleetQuery>, QueryRejection>,
) -> Answer<Fleet> {
    Ok(Json(Fleet::fetch(&handle, &query?.0).await?))
}

async fn asset(
    handle: State<Handle>,
    query: Result<Query<AssetQuery>, QueryRejection>,
) -> Answer<Asset> {
    Ok(Json(
        Asset::fetch(&handle, &query?.name, READINGS).await?.ok_or(CommandError::UnknownAsset)?,
    ))
}

async fn health(
    handle: State<Handle>,
    query: Result<Query<FleetQuery>, QueryRejection>,
) -> Answer<Ranking> {
    Ok(Json(Ranking::fetch(&handle, &query?.0).await?))
}

async fn siblings(Extension(comparer): Extension<Arc<Comparer>>) -> Answer<Value> {
    let siblings = comparer.compare().await?;
    let apart = siblings.apart().into_iter().map(|(asset, kin)| {
        json!({ "asset": asset, "siblings": kin.siblings, "standouts": kin.standouts })
    });
    Ok(Json(json!({ "compared": siblings.compared(), "apart": apart.collect::<Vec<_>>() })))
}

async fn messages(handle: State<Handle>) -> Answer<Messages> {
    Ok(Json(Messages::fetch(&handle).await?))
}

/// Takes only `application/json`, which a browser will not send to another site unasked.
async fn command(
    handle: State<Handle>,
    body: Result<Json<Map<String, Value>>, JsonRejection>,
) -> Answer<Value> {
    let Json(mut body) = body?;
    let Some(Value::String(asset)) = body.remove("asset") else {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "`asset` must be an asset's name"));
    };
    // A broker can deliver a command twice or late; HTTP cannot, so it needs no id and no time.
    body.retain(|key, _| key != "id" && key != "time");
    let mut order = Order::read(&body)?;
    order.by.get_or_insert_with(|| "the API".to_owned());
    let mut answer = json!(handle.order(&asset, order).await??);
    answer["ok"] = true.into();
    Ok(Json(answer))
}

#[derive(serde::Deserialize)]
struct ChangesQuery {
    asset: Option<String>,
}

async fn changes(
    handle: State<Handle>,
    query: Result<Query<ChangesQuery>, QueryRejection>,
) -> Answer<Vec<LiveChange>> {
    Ok(Json(handle.changes(query?.asset.as_deref()).await?))
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}
