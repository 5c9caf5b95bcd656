//! The fleet, worst first.

use axum::extract::Query;
use axum::response::Html;
use maud::{Markup, html};

use super::{Viewer, asset_link, badges, escape, notice, pager};
use crate::engine::{Engine, Priority, Summary};
use crate::ingest::topic;
use crate::plot::{Timeline, Trace, parts, text};
use crate::service::http::Failure;
use crate::service::http::view::{Counts, Fleet, FleetQuery, Messages};

const SPARKLINE_READINGS: usize = 120;
/// More rows would hold up scoring while their sparklines are copied.
const MAX_ROWS: usize = 200;
const RECORDS: usize = 8;

pub async fn page(
    viewer: Viewer,
    Query(mut query): Query<FleetQuery>,
) -> Result<Html<String>, Failure> {
    query.limit = query.limit.clamp(1, MAX_ROWS);
    let handle = &viewer.handle;
    let (fleet, messages) = (Fleet::fetch(handle, &query).await?, Messages::fetch(handle).await?);
    if fleet.counts.assets == 0 {
        return Ok(viewer.page("./", "No assets yet", first_steps(&viewer, &messages)));
    }
    let names: Vec<_> = fleet.assets.iter().map(|asset| asset.alarms.asset.clone()).collect();
    let recent = move |engine: &Engine| -> Vec<_> {
        let scores = |name| Some(engine.detail(name, SPARKLINE_READINGS)?.scores);
        names.iter().map(|name| scores(name).unwrap_or_default()).collect()
    };
    let (scores, history) = (handle.inspect(recent).await?, handle.history(None, RECORDS).await?);
    let (headline, counts) = (headline(&fleet.counts), &fleet.counts);
    let rejected: u64 = messages.rejected.iter().map(|problem| problem.count).sum();
    let body = html! {
        div #overview data-live {
            h1 { (headline) }
            (parts::facts(
                [("assets", counts.assets), ("in alarm", counts.alarmed), ("silent", counts.silent), ("shelved", counts.shelved), ("learning", counts.learning)]
                    .map(|(name, count)| (name, text::count(count)))
            ))
            @if !fleet.outage.assets.is_empty() {
                @let title = format!("{} fell silent together", text::counted(fleet.outage.assets.len(), "asset"));
                (notice("sensor", &title, "Check the gateway or the network that they share. They raise no alarms of their own."))
            }
        }
        section.card.fleet {
            div.bar {
                h2 { "Assets, worst first" }
                input #search type="search" value=(query.search) placeholder="Search" aria-label="Search the assets";
            }
            div #rows data-live {
                @if fleet.matching == 0 { p.quiet { "No asset's name matches." } }
                @else { div.row.head.quiet { span { "State" } span { "Asset" } span { "Now" } span { "Forest score" } } }
                @for (asset, scores) in fleet.assets.iter().zip(&scores) { (row(&viewer, asset, scores)) }
                @let link = format!("?search={}&limit={}&offset=", escape(&query.search), query.limit);
                (pager(&link, query.offset, query.limit, fleet.matching))
            }
        }
        div #recent data-live {
            @if !history.is_empty() { section.card { h2 { "Lately" } (viewer.history(&history, true)) } }
            @if rejected > 0 { p.quiet { (text::counted(rejected, "message")) " could not be read. " a href="messages" { "See why" } } }
        }
    };
    Ok(viewer.page("./", &headline, body))
}

fn headline(counts: &Counts) -> String {
    match *counts {
        Counts { called: 1, .. } => "1 asset needs attention".to_owned(),
        Counts { called: 2.., .. } => {
            format!("{} assets need attention", text::count(counts.called))
        }
        Counts { alarmed: 1.., .. } => {
            format!("{} in alarm at low priority", text::counted(counts.alarmed, "asset"))
        }
        Counts { silent: 1.., .. } => format!("{} silent", text::counted(counts.silent, "asset")),
        Counts { assets, learning, .. } if learning == assets => {
            "Learning what is normal".to_owned()
        }
        _ => "All quiet".to_owned(),
    }
}

fn row(viewer: &Viewer, asset: &Summary, scores: &[f32]) -> Markup {
    let state = &asset.alarms;
    let unseen = state
        .alarms
        .iter()
        .filter(|alarm| state.active && alarm.priority == Priority::High && !alarm.acknowledged);
    let tone = unseen.map(|alarm| alarm.kind).min().map(|kind| format!("urgent {}", kind.as_str()));
    html! {
        a class={ "row " (tone.unwrap_or_default()) } href=(asset_link(&state.asset)) {
            (badges(asset))
            b.name { (parts::name(&state.asset)) }
            div.news {
                @if let Some(until) = state.shelved_until { span.quiet { "until " (viewer.time(until)) } }
                @else if state.active {
                    @for alarm in &state.alarms {
                        div {
                            (alarm.explanation.summary) " "
                            (parts::priority(alarm.priority)) " "
                            span.quiet.nowrap { "since " (viewer.time(alarm.since)) @if alarm.acknowledged { ", acknowledged" } }
                        }
                    }
                }
                @else if asset.silent { span.quiet { "last reading " (viewer.time(asset.newest)) } }
                @else if let Some(share) = asset.learning {
                    span.quiet { (parts::meter(share)) (format!(" {:.0}%, ", share * 100.0)) (text::counted(asset.readings, "reading")) }
                }
            }
            span.trend { @if let Some(model) = asset.model { (sparkline(scores, model.threshold)) } }
        }
    }
}

fn sparkline(scores: &[f32], threshold: f32) -> Markup {
    let threshold = scores.iter().map(|_| f64::from(threshold)).collect();
    let scores: Trace = scores.iter().copied().map(f64::from).collect();
    Timeline::of_rows(&scores).scores(&scores, &threshold, &Trace::default()).sparkline()
}

fn first_steps(viewer: &Viewer, messages: &Messages) -> Markup {
    let broker = &viewer.handle.settings().broker;
    let unread: u64 =
        messages.rejected.iter().chain(&messages.passed_over).map(|problem| problem.count).sum();
    html! {
        div #first-steps data-live {
            h1 { "No assets yet" }
            section.card {
                p {
                    "isowatch listens on " code { (broker.address().to_string()) } " to "
                    @for filter in &broker.topics { code { (filter) } " " }
                    "and lists each machine here as soon as it sends a reading."
                }
                @if unread == 0 { @for advice in topic::advice(&broker.topics) { p { b { (advice) } } } }
                @if unread > 0 { p { b { (text::counted(unread, "message")) " arrived, with no reading in any. " } a href="messages" { "See why" } } }
                h2 { "Send a reading" }
                pre { (crate::mqtt::publish_example(broker, &example_topic(&broker.topics), r#"{"temperature": 61.2, "vibration": 2.4}"#)) }
                h2 { "Or listen to your plant's broker" }
                pre { "isowatch run --broker mqtt://HOST:1883 --topic 'plant/#'" }
                h2 { "Or watch a simulated plant" }
                pre { "isowatch demo" }
            }
        }
    }
}

/// A topic that the first of the filters matches.
fn example_topic(filters: &[String]) -> String {
    let filter = filters.first().map_or("#", String::as_str);
    let shared = filter.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
    match shared.map_or(filter, |(_group, filter)| filter) {
        "#" => "plant/pump".to_owned(),
        filter => filter.replace(['+', '#'], "pump"),
    }
}
