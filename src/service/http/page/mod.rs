//! The live page. The server writes all of its HTML; a small script fetches the same address again
//! and swaps in the parts marked `data-live`. Every link is relative, so a proxy may add a path.

mod adjust;
mod alarm;
mod asset;
mod charts;
mod commands;
mod fleet;
mod health;
mod inbox;
mod links;
mod messages;
mod report;
mod viewer;
mod welcome;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::plot;
use crate::service::Handle;

pub fn routes() -> Router<Handle> {
    let file = |kind: &'static str, parts: &[&str]| {
        let body = parts.concat();
        get(async move || ([(header::CONTENT_TYPE, kind)], body))
    };
    let scripts = [include_str!("live.js"), include_str!("commands.js"), include_str!("charts.js")];
    Router::new()
        .route("/", get(fleet::page))
        .route("/inbox", get(inbox::page))
        .route("/alarm", get(alarm::page))
        .route("/asset", get(asset::page))
        .route("/adjust", get(adjust::page))
        .route("/health", get(health::page))
        .route("/report", get(report::page))
        .route("/report.html", get(report::file))
        .route("/messages", get(messages::page))
        .route("/page.css", file("text/css", &[plot::STYLE, include_str!("page.css")]))
        .route("/page.js", file("text/javascript", &scripts))
        .route("/icon.svg", file("image/svg+xml", &[include_str!("icon.svg")]))
}
