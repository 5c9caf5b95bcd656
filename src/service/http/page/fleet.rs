//! The fleet, worst first.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Query;
use axum::response::Html;
use maud::{Markup, html};

use super::links::{address, alarm_line, asset_address, pager, search_field};
use super::viewer::{Viewer, notice};
use super::welcome::first_steps;
use crate::engine::{Alarm, Engine, Priority, Summary, TagDetail};
use crate::health::{Health, Kin};
use crate::plot::{health, parts, text};
use crate::review::Inbox;
use crate::service::http::Failure;
use crate::service::http::view::fleet::{Counts, Fleet, FleetQuery};
use crate::service::http::view::health::Comparer;
use crate::service::http::view::inbox::InboxQuery;
use crate::service::http::view::messages::Messages;

pub const MAX_ROWS: usize = 200;
/// The entries of the inbox that show under the fleet.
const TO_REVIEW: usize = 3;

/// What a row shows of an asset beside its summary.
struct Sidelights {
    health: Health,
    /// Its tags with their latest values, if it is in alarm.
    tags: Vec<TagDetail>,
}

impl Sidelights {
    fn of(engine: &Engine, asset: &str) -> Option<Self> {
        let is_alarmed = engine.outline(asset)?.alarms.active;
        let tags = if is_alarmed { engine.detail(asset, 1)?.series } else { Vec::new() };
        Some(Self { health: Health::of(engine, asset)?, tags })
    }

    /// The latest value of an alarm's cause. Its sentence changes only when it gets much worse.
    fn latest(&self, alarm: &Alarm) -> Option<f64> {
        let cause =
            self.tags.iter().find(|tag| Some(&tag.tag) == alarm.cause.as_ref() && !tag.state)?;
        cause.values.last().copied().filter(|value| value.is_finite())
    }
}

pub async fn page(
    viewer: Viewer,
    Extension(comparer): Extension<Arc<Comparer>>,
    Query(mut query): Query<FleetQuery>,
) -> Result<Html<String>, Failure> {
    query.limit = query.limit.clamp(1, MAX_ROWS);
    let (handle, first) =
        (&viewer.handle, InboxQuery { limit: TO_REVIEW, ..InboxQuery::default() });
    let (fleet, inbox, siblings) = tokio::join!(
        Fleet::fetch(handle, &query),
        first.fetch(handle, &viewer.clock.zone),
        comparer.at_hand()
    );
    let (fleet, [rejected, passed_over]) = (fleet?, Messages::fetch(handle).await?.counts());
    if fleet.counts.assets == 0 {
        let body = first_steps(&handle.settings().broker, rejected + passed_over);
        return Ok(viewer.page("./", "No assets yet", body));
    }
    let names = fleet.assets.iter().map(|asset| asset.alarms.asset.clone()).collect();
    let sidelights = handle.of_assets(names, Sidelights::of).await?;
    // A store that cannot be read must not hide the fleet.
    let inbox = inbox.ok().filter(|inbox| inbox.alarms > 0);
    let (headline, counts) = (headline(&fleet.counts, handle.ready().is_ok()), &fleet.counts);
    let body = html! {
        div #overview data-live {
            div.title {
                h1 { (headline) }
                @if let Some(inbox) = &inbox { a #to-review href="inbox" { (super::inbox::headline(inbox)) } }
            }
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
            div.bar { h2 { "Assets, worst first" } (search_field("search", &query.search, "Search the assets")) }
            div #rows data-live {
                @if fleet.matching == 0 { p.quiet { "No asset's name matches." } }
                @else { div.row.head.quiet { span { "State" } span { "Asset" } span { "Now" } span { "Wear, and its last weeks" } } }
                @for asset in &fleet.assets {
                    @let name = &asset.alarms.asset;
                    @let kin = siblings.as_ref().and_then(|siblings| siblings.of(name));
                    (row(&viewer, asset, sidelights.iter().find(|seen| seen.health.asset == *name), kin))
                }
                @let here = address("", &[("search", &query.search), ("limit", &query.limit.to_string())]);
                (pager(&here, query.offset, query.limit, fleet.matching))
            }
        }
        div #recent data-live {
            @if let Some(inbox) = &inbox { (to_review(&viewer, inbox)) }
            (unread(rejected, passed_over))
        }
    };
    Ok(viewer.page("./", &headline, body))
}

fn headline(counts: &Counts, is_ready: bool) -> String {
    match *counts {
        Counts { called: 1, .. } => "1 asset needs attention".to_owned(),
        Counts { called: 2.., .. } => {
            format!("{} assets need attention", text::count(counts.called))
        }
        _ if !is_ready => "Nothing is being watched".to_owned(),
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

/// An asset's state in a word or two.
pub fn badges(asset: &Summary) -> Markup {
    let state = &asset.alarms;
    html! {
        span.badges {
            @if state.shelved_until.is_some() { (parts::badge("shelved", "shelved")) }
            @else if state.active { @for alarm in &state.alarms { (parts::alarm_badge(alarm.kind)) } }
            @else if asset.silent { (parts::badge("silent", "silent")) }
            @else if asset.off_duty { (parts::badge("shelved", "not judged")) }
            @else if asset.learning.is_some() { (parts::badge("learning", "learning")) }
            @else { (parts::badge("normal", "normal")) }
        }
    }
}

fn row(viewer: &Viewer, asset: &Summary, seen: Option<&Sidelights>, kin: Option<&Kin>) -> Markup {
    let health = seen.map(|seen| &seen.health);
    let (state, clock) = (&asset.alarms, &viewer.clock);
    let unseen = state
        .alarms
        .iter()
        .filter(|alarm| state.active && alarm.priority == Priority::High && !alarm.acknowledged);
    let tone = unseen.map(|alarm| alarm.kind).min().map(|kind| format!("urgent {}", kind.as_str()));
    html! {
        a class={ "row " (tone.unwrap_or_default()) } href=(asset_address(&state.asset)) {
            (badges(asset))
            b { (parts::name(&state.asset)) }
            div.news {
                @if let Some(until) = state.shelved_until { span.quiet { "until " (clock.time(until)) } }
                @else if state.active {
                    @for alarm in &state.alarms {
                        div {
                            (alarm.explanation.summary)
                            div.quiet {
                                @if let Some(value) = seen.and_then(|seen| seen.latest(alarm)) { "now " (text::number(value)) ", " }
                                (parts::priority(alarm.priority)) ", since " (clock.time(alarm.since)) @if alarm.acknowledged { ", acknowledged" }
                            }
                        }
                    }
                }
                @else if asset.silent { span.quiet { "last reading " (clock.time(asset.newest)) } }
                @else if let Some(share) = asset.learning {
                    span.quiet { (parts::meter(share)) (format!(" {:.0}%, ", share * 100.0)) (text::counted(asset.readings, "reading")) }
                }
                @else if let Some(health) = health.filter(|health| health.outlook.is_worsening()) { (health::wear_sentence(health)) }
                @else if let Some(standout) = kin.and_then(|kin| kin.standouts.first()) { "Stands apart from its siblings in " b.name { (standout.tag) } "." }
            }
            span.trend {
                @if let Some(health) = health.filter(|health| !health.days.is_empty()) {
                    span.quiet { (text::multiple(health.wear)) }
                    @if let Some(chart) = health::wear_chart(health, &clock.zone) { (chart.sparkline()) }
                }
            }
        }
    }
}

fn to_review(viewer: &Viewer, inbox: &Inbox) -> Markup {
    html! {
        section.card {
            div.bar { h2 { "To review" } a href="inbox" { "Open the inbox" } }
            @for alarm in inbox.entries.iter().filter_map(|entry| entry.alarms.first()) { (alarm_line(alarm, &viewer.clock, true)) }
        }
    }
}

fn unread(rejected: u64, passed_over: u64) -> Markup {
    html! {
        @if rejected + passed_over > 0 {
            p.quiet {
                @if rejected > 0 { (text::counted(rejected, "message")) " could not be read. " }
                @if passed_over > 0 { (text::counted(passed_over, "message")) " held nothing to score. " }
                a href="messages" { "See why" }
            }
        }
    }
}
