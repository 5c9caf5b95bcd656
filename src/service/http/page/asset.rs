//! One asset: its alarms, its tags over any period, its health and its history.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Html;
use maud::{Markup, html};

use super::charts::{self, TagQuery};
use super::commands;
use super::fleet::badges;
use super::links::{address, adjust_link, alarm_address, search_field};
use super::viewer::Viewer;
use crate::engine::{Alarm, Detail, KnownPattern, Summary};
use crate::health::{Health, Kin};
use crate::plot::{health, parts, text};
use crate::service::http::Failure;
use crate::service::http::view::asset::{Asset, READINGS};
use crate::service::http::view::health::Comparer;
use crate::service::http::view::period::PeriodQuery;
use crate::state::Record;

const RECORDS: usize = 12;

pub async fn page(
    viewer: Viewer,
    Extension(comparer): Extension<Arc<Comparer>>,
    Query(query): Query<TagQuery>,
    Query(period): Query<PeriodQuery>,
) -> Result<(StatusCode, Html<String>), Failure> {
    let name = &query.name;
    let readings = if viewer.keeps_charts { 0 } else { READINGS };
    let Some(asset) = Asset::fetch(&viewer.handle, name, readings).await? else {
        let alarms = address("inbox", &[("search", name), ("reviewed", "true")]);
        let body = html! {
            div #unknown data-live { h1 { (parts::name(name)) } p { "There is no such asset now. " a href=(alarms) { "Look for its past alarms" } } }
        };
        return Ok((StatusCode::NOT_FOUND, viewer.page("", name, body)));
    };
    let Asset { detail: Detail { summary, patterns, unmatched_settings, .. }, history } = &asset;
    let drawn = match viewer.keeps_charts {
        true => Markup::default(),
        false => charts::of_asset(&viewer, &asset, &query, period.clone()).await?,
    };
    let health =
        viewer.handle.of_assets(vec![summary.alarms.asset.clone()], Health::of).await?.pop();
    let siblings = comparer.at_hand().await;
    let body = html! {
        div.split {
            div {
                div #summary data-live {
                    div.title { h1 { (parts::name(name)) } (badges(summary)) a.to-commands href="#act" { "Act on it" } }
                    (facts(&viewer, summary))
                    @if !unmatched_settings.is_empty() {
                        p { "The settings name " b.name { (unmatched_settings.join(", ")) } ", and this asset has no such tag." }
                    }
                }
                div #alarms data-live { @for alarm in &summary.alarms.alarms { (alarm_card(&viewer, name, alarm)) } }
                section.card {
                    div.filters { (search_field("tags", &query.tags, "Search the tags")) (charts::exact_period(&period)) }
                    div #charts data-live data-slow { (drawn) }
                }
                div #health data-live { (health_card(&viewer, health.as_ref(), siblings.as_ref().and_then(|siblings| siblings.of(name)))) }
                div #patterns data-live data-steady { @if !patterns.is_empty() { (patterns_card(&viewer, name, patterns)) } }
            }
            aside {
                section.card #act {
                    div.bar { h2 { "Act" } (adjust_link(name)) }
                    div #commands data-live { (commands::of_asset(summary)) }
                }
                div #history data-live { @if !history.is_empty() { (history_card(&viewer, history)) } }
            }
        }
    };
    Ok((StatusCode::OK, viewer.page("", name, body)))
}

fn facts(viewer: &Viewer, asset: &Summary) -> Markup {
    let facts = [
        Some(("last reading", viewer.clock.time(asset.newest))),
        Some(("readings", text::count(asset.readings))),
        Some(("tags", text::count(asset.tags))),
        asset.learning.map(|share| ("learned", format!("{:.0}%", share * 100.0))),
        asset.model.map(|_| ("severity (flagged above 1)", text::multiple(asset.severity))),
        asset.model.map(|_| ("wear (drift above 1)", text::multiple(asset.wear))),
        asset.alarms.shelved_until.map(|until| ("shelved until", viewer.clock.time(until))),
    ];
    parts::facts(facts.into_iter().flatten())
}

fn alarm_card(viewer: &Viewer, asset: &str, alarm: &Alarm) -> Markup {
    let kind = alarm.kind.as_str();
    html! {
        section class={ "card notice alarm " (kind) } {
            div.heading {
                (parts::badge(kind, &format!("{kind} alarm")))
                (parts::priority(alarm.priority))
                span.quiet { "#" (alarm.id) ", since " (viewer.clock.time(alarm.since)) @if alarm.acknowledged { ", acknowledged" } }
            }
            p.story { (alarm.explanation.summary) }
            @if let Some(fault) = &alarm.resembles { p { "It resembles the confirmed fault " b.name { (fault) } "." } }
            a href=(alarm_address(asset, alarm.id)) { "Look closer, and judge it" }
        }
    }
}

fn health_card(viewer: &Viewer, health: Option<&Health>, kin: Option<&Kin>) -> Markup {
    let health = health.filter(|health| !health.days.is_empty());
    html! {
        @if health.is_some() || kin.is_some() {
            section.card {
                h2 { "Health" }
                @if let Some(health) = health { (health::wear(health, &viewer.clock.zone, html! { "Over the last weeks" })) }
                @if let Some(kin) = kin {
                    (health::standouts(kin, &html! { "Beside its siblings" }))
                    @if kin.standouts.is_empty() { p { "At equal conditions, it is not singled out among its " (text::counted(kin.siblings, "sibling")) "." } }
                }
            }
        }
    }
}

fn patterns_card(viewer: &Viewer, asset: &str, patterns: &[KnownPattern]) -> Markup {
    html! {
        section.card {
            h2 { "Taken as normal" }
            @for pattern in patterns.iter().rev() {
                div.entry {
                    div.alarm-line {
                        a href=(alarm_address(asset, pattern.id)) { (pattern.summary) }
                        div.quiet { "#" (pattern.id) ", since " (viewer.clock.time(pattern.since)) ": " (pattern.origin.in_words()) }
                    }
                    (commands::revocation(asset, pattern.id))
                }
            }
        }
    }
}

fn history_card(viewer: &Viewer, history: &[Record]) -> Markup {
    html! {
        section.card {
            h2 { "History" }
            ul.history {
                @for record in history.iter().take(RECORDS) {
                    li {
                        b { @if let Some(kind) = record.kind { (kind.as_str()) " alarm " } (record.event.as_str()) }
                        " " span.quiet { (viewer.clock.time(record.time)) }
                        div.quiet { (record.detail) }
                    }
                }
            }
        }
    }
}
