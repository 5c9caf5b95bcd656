//! The weekly report, and the page that offers it.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Query;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use maud::html;
use tokio::runtime;

use super::viewer::Viewer;
use crate::engine::Name;
use crate::health::Health;
use crate::plot::report::{self, CONTENT_POLICY};
use crate::review::Week;
use crate::service::http::Failure;
use crate::service::http::view::health::Comparer;
use crate::service::http::view::period::PeriodQuery;
use crate::service::http::view::read;
use crate::service::now;

pub async fn page(viewer: Viewer) -> Html<String> {
    let body = html! {
        h1 { "Weekly report" }
        section.card {
            p {
                "One file to print or pass on: the alarms and what came of them, the machines that are getting worse, "
                "bad sensors, and the noisiest tags."
            }
            p.steps {
                a #open href="report.html" { "Open the last 7 days" }
                a href="report.html" download="isowatch-report.html" { "Save it" }
            }
            h3 { "Another period" }
            form.filters action="report.html" {
                label.quiet { "From the start of " input type="date" name="from" required; }
                label.quiet { "to the start of " input type="date" name="to"; }
                button { "Open" }
            }
        }
    };
    viewer.page("report", "Weekly report", body)
}

pub async fn file(
    viewer: Viewer,
    Extension(comparer): Extension<Arc<Comparer>>,
    Query(query): Query<PeriodQuery>,
) -> Result<impl IntoResponse, Failure> {
    let (handle, zone) = (viewer.handle.clone(), viewer.clock.zone);
    let period = Week::period(query.ends(&zone, now())?, now());
    let (health, siblings) = (handle.of_every_asset(Health::of).await?, comparer.compare().await?);
    let html = read(&viewer.handle, move |dir| {
        let of_asset = |asset: &Name| {
            let ask = async {
                let name = asset.clone();
                let detail = handle.inspect(move |engine| engine.detail(&name, 0)).await.ok()??;
                Some((detail.series, handle.unarchived(asset).await.ok()?))
            };
            runtime::Handle::current().block_on(ask).unwrap_or_default()
        };
        Ok(report::week::html(&Week::gather(dir, period, health, siblings, of_asset)?, &zone))
    });
    let policy = format!("{CONTENT_POLICY}; frame-ancestors 'none'");
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(html.await?)))
}
