//! The inbox: what has happened, and is yet to be looked at.

use axum::extract::Query;
use axum::response::Html;
use maud::{Markup, html};

use super::commands;
use super::fleet::MAX_ROWS;
use super::links::{address, alarm_line, pager, search_field};
use super::viewer::Viewer;
use crate::engine::Time;
use crate::plot::text;
use crate::review::{Entry, Inbox};
use crate::service::http::Failure;
use crate::service::http::view::inbox::InboxQuery;
use crate::state::AlarmRecord;

const KINDS: [(&str, &str); 5] = [
    ("", "Every kind"),
    ("process", "Process"),
    ("sensor", "Sensor"),
    ("drift", "Drift"),
    ("pattern", "Taken as normal"),
];
const PERIODS: [(&str, &str); 6] = [
    ("", "At any time"),
    ("12h", "In the last 12 hours"),
    ("1d", "In the last day"),
    ("3d", "In the last 3 days"),
    ("7d", "In the last week"),
    ("30d", "In the last month"),
];
const STATES: [(&str, &str); 2] = [("", "Not reviewed"), ("true", "Reviewed or not")];

pub async fn page(
    viewer: Viewer,
    Query(mut query): Query<InboxQuery>,
) -> Result<Html<String>, Failure> {
    query.limit = query.limit.clamp(1, MAX_ROWS);
    let inbox = query.fetch(&viewer.handle, &viewer.clock.zone).await?;
    let title =
        if query.reviewed { text::counted(inbox.alarms, "alarm") } else { headline(&inbox) };
    let (reviewed, limit) = (if query.reviewed { "true" } else { "" }, query.limit.to_string());
    let filters = [
        ("search", &*query.search),
        ("from", &query.from),
        ("to", &query.to),
        ("reviewed", reviewed),
        ("limit", &limit),
    ];
    let with = |kind: &str, raised: Option<(Time, Time)>| {
        let (first, last) =
            raised.map(|(first, last)| (first.to_string(), last.to_string())).unwrap_or_default();
        address(
            "inbox",
            &[&filters[..], &[("kind", kind), ("first", &first), ("last", &last)]].concat(),
        )
    };
    let opened = query.first.zip(query.last);
    let body = html! {
        div #overview data-live {
            h1 { (title) }
            @if opened.is_some() { p { "These began together. " a href=(with("", None)) { "Back to the inbox" } } }
        }
        section.card {
            div.filters {
                (search_field("search", &query.search, "Search the assets"))
                (choice("kind", "Which kind", &KINDS, &query.kind))
                (choice("from", "When", &PERIODS, &query.from))
                (choice("reviewed", "Which alarms", &STATES, reviewed))
            }
            div #entries data-live data-steady {
                @if inbox.entries.is_empty() { p.quiet { "No alarm is here." } }
                @for entry in &inbox.entries {
                    @match &entry.alarms[..] {
                        [] => {}
                        [alarm] if entry.size == 1 => (single(&viewer, alarm)),
                        [first, ..] => {
                            @let kind = if query.kind.is_empty() { first.kind.as_str() } else { &query.kind };
                            (together(&viewer, entry, &with(kind, Some((entry.first, entry.last)))))
                        }
                    }
                }
                @if inbox.entries.len() > 1 { div.bar.ending { span {} (commands::for_all("Acknowledge all on this page")) } }
                (pager(&with(&query.kind, opened), query.offset, query.limit, inbox.matching))
            }
        }
    };
    Ok(viewer.page("inbox", &title, body))
}

pub fn headline(inbox: &Inbox) -> String {
    let alarms = text::counted(inbox.alarms, "alarm");
    match (inbox.alarms, inbox.high) {
        (0, _) => "Nothing to review".to_owned(),
        (_, 0) => format!("{alarms} to review"),
        (_, high) => format!("{alarms} to review, {} at high priority", text::count(high)),
    }
}

fn choice(name: &str, label: &str, options: &[(&str, &str)], chosen: &str) -> Markup {
    html! {
        select data-filter name=(name) aria-label=(label) {
            @for (value, words) in options { option value=(value) selected[*value == chosen] { (words) } }
            @if options.iter().all(|(value, _)| *value != chosen) { option selected { (chosen) } }
        }
    }
}

fn single(viewer: &Viewer, alarm: &AlarmRecord) -> Markup {
    html! { div.entry { (alarm_line(alarm, &viewer.clock, true)) (commands::review(alarm)) } }
}

/// A group, with a link to `all` of its alarms if there are more than it shows.
fn together(viewer: &Viewer, entry: &Entry, all: &str) -> Markup {
    html! {
        div.group {
            div.bar {
                div { b { (text::count(entry.size)) " alarms began together" } " " span.quiet { (viewer.clock.time(entry.first)) ". Look for a cause that they share." } }
                @if entry.size > entry.alarms.len() { a href=(all) { "See all" } } @else { (commands::for_all("Acknowledge these")) }
            }
            @for alarm in &entry.alarms { (single(viewer, alarm)) }
        }
    }
}
