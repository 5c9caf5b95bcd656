//! One asset: its alarms, its score, its tags and its history.

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Html;
use maud::{Markup, html};
use serde::Deserialize;

use super::{Viewer, asset_link, badges, commands, pager};
use crate::engine::{Alarm, AlarmKind, Detail, KnownPattern, Summary, TagDetail, Time};
use crate::plot::{Timeline, Trace, parts, text};
use crate::service::http::Failure;
use crate::service::http::view::Asset;
use crate::state::Happening;

/// Charts on one page: an asset may have hundreds of tags.
const TAGS: usize = 24;
const RECORDS: usize = 12;
const CLEARED: usize = 5;

#[derive(Deserialize)]
pub struct Place {
    name: String,
    #[serde(default)]
    offset: usize,
}

pub async fn page(
    viewer: Viewer,
    Query(Place { name, offset }): Query<Place>,
) -> Result<(StatusCode, Html<String>), Failure> {
    let Some(asset) = Asset::fetch(&viewer.handle, &name).await? else {
        let body = html! {
            div #unknown data-live { h1.name { (name) } p { "There is no such asset now. " a href="./" { "Back to the fleet" } } }
        };
        return Ok((StatusCode::NOT_FOUND, viewer.page("", &name, body)));
    };
    let Asset { detail: Detail { summary, cleared, patterns, unmatched_settings, .. }, history } =
        &asset;
    let body = html! {
        div #summary data-live {
            div.title { h1.name { (parts::name(&name)) } (badges(summary)) a.to-commands href="#act" { "Act on it" } }
            (facts(&viewer, summary))
            @if !unmatched_settings.is_empty() {
                p { "The settings name " b.name { (unmatched_settings.join(", ")) } ", and this asset has no such tag." }
            }
        }
        div.split {
            div {
                div #alarms data-live { @for alarm in &summary.alarms.alarms { (alarm_card(&viewer, alarm)) } }
                section.card #charts data-live { (charts(&viewer, &asset, offset)) }
                div #cleared data-live { @if !cleared.is_empty() { (cleared_card(&viewer, cleared)) } }
                div #patterns data-live { @if !patterns.is_empty() { (patterns_card(&viewer, patterns)) } }
            }
            aside {
                section.card #act {
                    h2 { "Act" }
                    p #reply role="status" {}
                    div #commands data-live { (commands::forms(summary)) }
                }
                div #history data-live {
                    @if !history.is_empty() { section.card { h2 { "History" } (viewer.history(&history[..history.len().min(RECORDS)], false)) } }
                }
            }
        }
    };
    Ok((StatusCode::OK, viewer.page("", &name, body)))
}

fn facts(viewer: &Viewer, asset: &Summary) -> Markup {
    let facts = [
        Some(("last reading", viewer.time(asset.newest))),
        Some(("readings", text::count(asset.readings))),
        Some(("tags", text::count(asset.tags))),
        asset.learning.map(|share| ("learned", format!("{:.0}%", share * 100.0))),
        asset.model.map(|_| ("severity (flagged above 1)", severity(asset.severity))),
        asset.model.map(|_| ("wear (drift above 1)", severity(asset.wear))),
        asset.model.map(|model| ("score drift", format!("{:.3}", model.score_drift))),
        asset.model.map(|model| ("model age", text::span(model.age_seconds))),
        asset.alarms.shelved_until.map(|until| ("shelved until", viewer.time(until))),
    ];
    parts::facts(facts.into_iter().flatten())
}

fn severity(multiple: f32) -> String {
    // A tag that never varied has next to no limit, so its multiples say nothing.
    if multiple > 100.0 { "over 100".to_owned() } else { format!("{multiple:.1}") }
}

fn alarm_card(viewer: &Viewer, alarm: &Alarm) -> Markup {
    html! {
        section class={ "card notice alarm " (alarm.kind.as_str()) } {
            div.bar {
                (parts::badge(alarm.kind.as_str(), &format!("{} alarm", alarm.kind.as_str())))
                (parts::priority(alarm.priority))
                span.quiet { "#" (alarm.id) ", since " (viewer.time(alarm.since)) @if alarm.acknowledged { ", acknowledged" } }
            }
            p.story { (alarm.explanation.summary) }
            @if let Some(fault) = &alarm.resembles { p { "It resembles the confirmed fault " b.name { (fault) } "." } }
            (parts::evidence(&alarm.explanation))
            (commands::judgements(alarm))
        }
    }
}

fn cleared_card(viewer: &Viewer, alarms: &[Alarm]) -> Markup {
    html! {
        section.card {
            h2 { "Alarms that have cleared" }
            @for alarm in alarms.iter().take(CLEARED) {
                div.past {
                    p {
                        (parts::alarm_badge(alarm.kind)) " " span.quiet { "#" (alarm.id) ", " (viewer.time(alarm.since)) } " "
                        (alarm.explanation.summary) @if let Some(fault) = &alarm.resembles { " " b.name { "(" (fault) ")" } }
                    }
                    (commands::judgements(alarm))
                }
            }
        }
    }
}

fn patterns_card(viewer: &Viewer, patterns: &[KnownPattern]) -> Markup {
    html! {
        section.card {
            h2 { "Taken as normal" }
            @for pattern in patterns.iter().rev() {
                div.past {
                    p {
                        (pattern.summary) " "
                        span.quiet { "#" (pattern.id) ", since " (viewer.time(pattern.since)) ": " (pattern.origin.in_words()) }
                    }
                    (commands::revocation(pattern.id))
                }
            }
        }
    }
}

fn charts(viewer: &Viewer, asset: &Asset, offset: usize) -> Markup {
    let Detail { summary, times, scores, series, .. } = &asset.detail;
    let mut timeline = Timeline::of_times(&times.iter().copied().collect(), &viewer.zone);
    for kind in AlarmKind::ALL {
        let active = |time: &Time| if was_active(asset, kind, *time) { 1.0 } else { f64::NAN };
        timeline.shade(kind, &times.iter().map(active).collect());
    }
    let leading: Vec<_> =
        summary.alarms.alarms.iter().flat_map(|alarm| &alarm.explanation.tags).collect();
    let mut tags: Vec<_> = series.iter().collect();
    tags.sort_by_key(|tag| {
        (
            leading.iter().position(|part| part.tag == tag.tag).unwrap_or(usize::MAX),
            tag.drift <= 1.0,
        )
    });
    html! {
        (parts::asset_legend())
        div.columns {
            @for tag in tags.iter().skip(offset).take(TAGS) {
                @let expected = Trace::level(tag.expected.unwrap_or([f64::NAN; 2]), times.len());
                (parts::figure(&tag.tag, remark(tag), timeline.values(&tag.values.iter().copied().collect(), &expected)))
            }
        }
        (pager(&format!("{}&offset=", asset_link(&summary.alarms.asset)), offset, TAGS, tags.len()))
        @if let Some(model) = summary.model {
            @let threshold = Trace::level([f64::from(model.threshold); 2], times.len());
            @let chart = timeline.scores(&scores.iter().copied().map(f64::from).collect(), &threshold, &Trace::default());
            (parts::score_figure(chart))
        }
    }
}

fn was_active(asset: &Asset, kind: AlarmKind, time: Time) -> bool {
    let mut alarms = asset.detail.summary.alarms.alarms.iter();
    let latest =
        asset.history.iter().find(|record| record.kind == Some(kind) && record.time <= time);
    alarms.any(|alarm| alarm.kind == kind && alarm.since <= time)
        || latest.is_some_and(|record| record.event != Happening::Cleared)
}

fn remark(tag: &TagDetail) -> Markup {
    html! {
        strong { (text::number(tag.values.last().copied().unwrap_or(f64::NAN))) }
        @if tag.counter { " a second" }
        @if tag.state { " (the number of its state)" }
        @if tag.expected.is_some() {
            span.drift[tag.drift > 1.0] title="Its distance from the healthy baseline, as a share of the limit" {
                " · drift " (format!("{:.0}%", tag.drift * 100.0))
            }
        }
    }
}
