//! One alarm, with all that it takes to judge it.

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Html;
use maud::{Markup, html};

use super::links::{address, adjust_link, alarm_line, asset_link, record_address};
use super::viewer::Viewer;
use super::{charts, commands};
use crate::plot::{Sheet, alarm, parts};
use crate::service::http::Failure;
use crate::service::http::view::alarm::{AlarmQuery, Surroundings};
use crate::service::http::view::period::PeriodQuery;
use crate::state::AlarmRecord;

pub async fn page(
    viewer: Viewer,
    Query(query): Query<AlarmQuery>,
    Query(period): Query<PeriodQuery>,
) -> Result<(StatusCode, Html<String>), Failure> {
    let Some((record, is_latest)) = query.record(&viewer.handle).await? else {
        let body = html! {
            div #unknown data-live {
                h1 { (parts::name(&query.asset)) " #" (query.id) }
                p { "There is no record of this alarm. " a href="inbox" { "Open the inbox" } }
            }
        };
        return Ok((StatusCode::NOT_FOUND, viewer.page("", "No such alarm", body)));
    };
    let clock = &viewer.clock;
    let Surroundings { close_up, tags, latest, similar } = Surroundings::fetch(
        &viewer.handle,
        &record,
        (!viewer.keeps_charts).then_some(&period),
        &clock.zone,
    )
    .await?;
    let sheet = Sheet::new(&close_up.frame, close_up.period, &tags, [&record], &clock.zone).live();
    let [from, to] = close_up.period.map(|time| time.to_string());
    let all_tags = address("asset", &[("name", &record.asset), ("from", &from), ("to", &to)]);
    let body = html! {
        div.split {
            div {
                div #summary data-live { (summary(&viewer, &record)) }
                section.card #figures data-live {
                    h2 { "Then and now" }
                    (alarm::then_and_now(&record, &close_up.leading, Some(&latest)))
                }
                section.card #charts data-live data-slow {
                    div.bar data-pause=(charts::pause(close_up.period)) {
                        h2 { "Before, during and after" }
                        span.steps {
                            (charts::steps(&record_address(&record), close_up.period))
                            a href=(all_tags) { "All tags" }
                        }
                    }
                    (alarm::charts(&close_up, &sheet, &tags))
                }
                section.card #similar data-live data-slow {
                    h2 { "Similar alarms, and what was found" }
                    @if similar.is_empty() { p.quiet { "None is on record." } }
                    @for other in &similar { (alarm_line(other, clock, true)) }
                }
            }
            aside {
                section.card #act {
                    div.bar { h2 { "Judge it" } (adjust_link(&record.asset)) }
                    @if is_latest { div #commands data-live { (commands::judgements(&record)) } }
                    @else { p.quiet { "Its asset has started afresh since, and a later alarm has its id." } }
                }
                section.card #history data-live { h2 { "What was done" } (actions(&viewer, &record)) }
            }
        }
    };
    Ok((StatusCode::OK, viewer.page("", &format!("{} #{}", record.asset, record.id), body)))
}

fn summary(viewer: &Viewer, record: &AlarmRecord) -> Markup {
    let kind = record.kind.as_str();
    html! {
        div.heading {
            (parts::badge(kind, &format!("{kind} alarm")))
            b { (asset_link(&record.asset)) " #" (record.id) }
            (parts::priority(record.priority))
            a.to-commands href="#act" { "Judge it" }
        }
        h1.story { (record.explanation.summary) }
        p.quiet {
            (alarm::when(record, &viewer.clock))
            @if let Some(called) = record.called { " · at high priority from " (viewer.clock.time_after(called, record.raised)) }
        }
        @if let Some(outcome) = alarm::outcome(record) { p.outcome { (outcome) } }
    }
}

fn actions(viewer: &Viewer, record: &AlarmRecord) -> Markup {
    html! {
        @if record.actions.is_empty() { p.quiet { "Nothing yet." } }
        ul.history {
            @for action in record.actions.iter().rev() {
                li {
                    b { (alarm::action(action)) }
                    @if let Some(note) = &action.note { div.note { (note) } }
                    div.quiet { (viewer.clock.time(action.time)) @if let Some(by) = &action.by { ", by " (by) } }
                }
            }
        }
    }
}
