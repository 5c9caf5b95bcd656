//! An alarm as the page and the reports show it.

use maud::{Markup, html};

use super::text::{self, Clock};
use super::{Sheet, parts};
use crate::engine::{Contribution, Explanation, Name, Statistic, TagDetail};
use crate::review::CloseUp;
use crate::state::{Action, AlarmRecord};

/// An alarm in a list. `title` is its asset or its id, and either may be a link.
pub fn line(alarm: &AlarmRecord, clock: &Clock, title: Markup, sentence: Markup) -> Markup {
    html! {
        div.alarm-line {
            div.heading { (parts::alarm_badge(alarm.kind)) b { (title) } (parts::priority(alarm.priority)) }
            div.sentence { (sentence) }
            div.quiet { (when(alarm, clock)) }
            @if let Some(outcome) = outcome(alarm) { div.outcome { (outcome) } }
        }
    }
}

/// When it was raised, and how long it lasted.
pub fn when(alarm: &AlarmRecord, clock: &Clock) -> String {
    let raised = clock.time(alarm.raised);
    match alarm.cleared {
        Some(end) => {
            let lasted = text::span(end.seconds_since(alarm.raised));
            format!("{raised} to {}, {lasted}", clock.time_after(end, alarm.raised))
        }
        None => format!("since {raised}, still active"),
    }
}

/// What came of it, with the latest note; `None` if nothing has.
pub fn outcome(alarm: &AlarmRecord) -> Option<String> {
    let verdict = match (alarm.judgement(), alarm.admitted, &alarm.resembles) {
        (Some(judgement), ..) => Some(action(judgement)),
        (_, Some(origin), _) => Some(format!("Taken as normal, since {}", origin.in_words())),
        (.., Some(fault)) => Some(format!("Resembles the confirmed fault “{fault}”")),
        _ => alarm.acknowledged.then(|| "Acknowledged".to_owned()),
    };
    let standing = alarm.actions.iter().rev().take_while(|action| action.command != "undo");
    match (verdict, standing.filter_map(|action| action.note.as_ref()).next()) {
        (Some(verdict), Some(note)) => Some(format!("{verdict}. Note: {note}")),
        (None, Some(note)) => Some(format!("Note: {note}")),
        (verdict, None) => verdict,
    }
}

/// What a person did, in a few words.
pub fn action(action: &Action) -> String {
    match &*action.command {
        "confirm" => format!("Confirmed as “{}”", action.fault.as_deref().unwrap_or_default()),
        "false_alarm" => "Called a false alarm".to_owned(),
        "accept" => "Accepted as normal".to_owned(),
        "keep" => "Kept as normal".to_owned(),
        "revoke" => "No longer taken as normal".to_owned(),
        "acknowledge" => "Acknowledged".to_owned(),
        "undo" => "Review undone".to_owned(),
        "note" => "Note".to_owned(),
        other => format!("Command “{}”", other.replace('_', " ")),
    }
}

/// A tag's latest value, with the range that was expected of it.
pub type Latest = (Name, f64, [f64; 2]);

/// Gives a tag's cell in one column, if there is anything to say.
type Cell<'a> = &'a dyn Fn(&Name) -> Option<Markup>;

/// The leading tags when the alarm was raised, at its worst and, if it is given, `now`.
pub fn then_and_now(alarm: &AlarmRecord, tags: &[Name], now: Option<&[Latest]>) -> Markup {
    let quoted = |explanation: &Explanation, tag: &Name| {
        explanation.tags.iter().find(|part| part.tag == *tag).map(quote)
    };
    let has_changed = alarm.explanation.tags != alarm.first_explanation.tags;
    let last = if alarm.cleared.is_some() { "Last finding" } else { "Latest finding" };
    let columns: [(&str, Cell); 4] = [
        ("When raised", &|tag| quoted(&alarm.first_explanation, tag)),
        ("Worst reading", &|tag| {
            let worst = alarm.worst.as_ref().filter(|worst| worst.tag == *tag)?;
            Some(cell("", worst.value, worst.expected))
        }),
        (last, &|tag| quoted(&alarm.explanation, tag).filter(|_| has_changed)),
        ("Now", &|tag| {
            let (_, value, expected) = now?.iter().find(|latest| latest.0 == *tag)?;
            Some(cell("", *value, Some(*expected)))
        }),
    ];
    let kinds: Vec<_> = alarm.explanation.evidence.iter().map(|kind| kind.in_words()).collect();
    html! {
        @for tag in tags.iter().filter(|_| alarm.cause.is_some()) {
            div.then {
                b.name { (tag) }
                @for (title, cell) in columns { div { @if let Some(cell) = cell(tag) { div.quiet { (title) } (cell) } } }
            }
        }
        @if !kinds.is_empty() { p.quiet { "Evidence: " (kinds.join(", ")) "." } }
    }
}

fn quote(part: &Contribution) -> Markup {
    let statistic = match part.statistic {
        Statistic::Value | Statistic::Reading => "",
        Statistic::Mean => "mean ",
        Statistic::Rate => "rise a second ",
        Statistic::Fluctuation => "fluctuation ",
        Statistic::Scatter => "scatter ",
        Statistic::Duration => "seconds ",
    };
    cell(statistic, part.value.unwrap_or(f64::NAN), part.expected)
}

fn cell(statistic: &str, value: f64, expected: Option<[f64; 2]>) -> Markup {
    let [low, high] = expected.unwrap_or([f64::NAN; 2]);
    let [value, shown_low, shown_high] = text::numbers([value, low, high]);
    html! {
        div { (statistic) strong { (value) } }
        @if low.is_finite() { div.quiet { "expected " (shown_low) " to " (shown_high) } }
    }
}

/// The charts of a close-up: the leading tags, and then those that drive them.
pub fn charts(close_up: &CloseUp, sheet: &Sheet, tags: &[TagDetail]) -> Markup {
    let is_explained =
        |name: &&Name| tags.iter().any(|tag| tag.tag == **name && !tag.predictors.is_empty());
    sheet.around(html! {
        @for tag in &close_up.leading { (sheet.tag(tag, "")) }
        @if let Some(cause) = close_up.leading.first().filter(is_explained) { (sheet.departure(cause)) }
        @if !close_up.drivers.is_empty() {
            h3 { "The tags that it is expected from" }
            div.columns { @for tag in &close_up.drivers { (sheet.tag(tag, "")) } }
        }
    })
}

/// An alarm in a report: its line, its figures and its close-up.
pub fn in_full(
    alarm: &AlarmRecord,
    close_up: &CloseUp,
    tags: &[TagDetail],
    clock: &Clock,
) -> Markup {
    let sheet = Sheet::new(&close_up.frame, close_up.period, tags, [alarm], &clock.zone);
    html! {
        article.close-up {
            (named_line(alarm, clock))
            (then_and_now(alarm, &close_up.leading, None))
            (charts(close_up, &sheet, tags))
        }
    }
}

/// An alarm's line in a report.
pub fn named_line(alarm: &AlarmRecord, clock: &Clock) -> Markup {
    let title = html! { (parts::name(&alarm.asset)) " #" (alarm.id) };
    line(alarm, clock, title, html! { (alarm.explanation.summary) })
}
