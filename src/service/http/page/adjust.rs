//! An asset's live changes, and a form for each verb. A verb with a preview is sent to this page
//! first, which shows what it would have done and only then offers to save it.

use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Html;
use maud::{Markup, html};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::links::{alarm_address, asset_link};
use super::viewer::{Viewer, notice};
use crate::config::is_pattern;
use crate::engine::{Engine, Name};
use crate::plot::parts;
use crate::service::http::Failure;
use crate::service::{Done, Entry, Field, Order, Preview, Refusal, Takes};
use crate::state::LiveChange;

/// The script sends this header when it wants only the live parts, of which a preview is none.
const REFRESH: &str = "isowatch-refresh";

/// The parameters of the page: the asset's `name`, and the fields of a command to preview.
type Given = Map<String, Value>;

pub async fn page(
    viewer: Viewer,
    headers: HeaderMap,
    Query(mut given): Query<Given>,
) -> Result<(StatusCode, Html<String>), Failure> {
    let name = given.remove("name").as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    let asset = name.clone();
    let tags = viewer.handle.inspect(move |engine| tags_of(engine, &asset)).await?;
    let changes = viewer.handle.changes(Some(&name)).await?;
    let is_asked = given.contains_key("command") && !headers.contains_key(REFRESH);
    let trial = if is_asked { Some(try_out(&viewer, &name, &given).await?) } else { None };
    let body = html! {
        div.bar {
            h1 { "Adjust " @if is_pattern(&name) { (parts::name(&name)) } @else { (asset_link(&name)) } }
            form.buttons #group action="adjust" {
                input name="name" required placeholder="plant/line-2/*" aria-label="A group, with * for any text";
                button { "Adjust a group" }
            }
        }
        @match &trial {
            Some(Ok((order, done))) => (preview_card(&viewer, &name, order, done)),
            Some(Err(refusal)) => (notice("sensor", "That cannot be done", &refusal.to_string())),
            None => {}
        }
        section.card #changes data-live data-steady { (changes_card(&viewer, &name, &changes)) }
        @if let Some(tags) = &tags {
            section.card #verbs {
                h2 #known data-live { "Commands" }
                textarea #note rows="1" maxlength="300" placeholder="A note for the history" aria-label="A note for the history" {}
                datalist #tags { @for tag in tags { option value=(tag) {} } }
                @for verb in verbs() { (form(&viewer, &name, verb, &given)) }
            }
        } @else {
            p #unknown data-live { "There is no asset of this name now." }
        }
    };
    let status = if tags.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
    Ok((status, viewer.page("", &format!("Adjust {name}"), body)))
}

/// The tags of an asset, or of the first in a group; `None` if there is no such asset.
fn tags_of(engine: &Engine, name: &str) -> Option<Vec<Name>> {
    let pattern = WildMatch::new(name);
    let member = || engine.assets().map(|asset| &**asset).find(|asset| pattern.matches(asset));
    let asset = if engine.contains(name) { name } else { member()? };
    Some(engine.tags_of(asset))
}

/// The verbs that get a form. Those about an alarm come last, since its own page has them too, and
/// each change has its own button to remove it.
fn verbs() -> Vec<Entry> {
    let mut verbs: Vec<_> = Entry::all().filter(|&verb| !has_field(verb, "change")).collect();
    verbs.sort_by_key(|&verb| has_field(verb, "alarm"));
    verbs
}

fn has_field(verb: Entry, field: &str) -> bool {
    verb.fields().any(|own| own.name() == field)
}

/// Previews the command that was given. A verb with no preview is refused, so a link changes nothing.
async fn try_out(
    viewer: &Viewer,
    name: &str,
    given: &Given,
) -> Result<Result<(Order, Done), Refusal>, Failure> {
    let mut fields = given.clone();
    fields.insert("preview".into(), true.into());
    let order = match Order::read(&fields) {
        Ok(order) => order,
        Err(refusal) => return Ok(Err(refusal)),
    };
    Ok(viewer.handle.order(name, order.clone()).await?.map(|done| (order, done)))
}

fn preview_card(viewer: &Viewer, name: &str, order: &Order, done: &Done) -> Markup {
    let (Preview { alarms, breaches }, clock) =
        (done.preview.clone().unwrap_or_default(), &viewer.clock);
    let mut fields = order.to_json();
    fields.remove("preview");
    html! {
        section.card #preview {
            h2 { "What this would have done" }
            p { code { (order) } }
            p.story { (done.result.as_deref().unwrap_or_default()) }
            ul.history {
                @for alarm in &alarms {
                    li {
                        span.quiet { (clock.time(alarm.raised)) } " " b { (alarm.fate.in_words()) } " "
                        a href=(alarm_address(name, alarm.id)) { (alarm.summary) }
                        @if let Some(fault) = &alarm.confirmed { " " b { "confirmed as " (fault) } }
                    }
                }
                @for breach in &breaches {
                    li { span.quiet { (clock.time(breach.from)) } " " b { "beyond a limit" } " until " (clock.time_after(breach.to, breach.from)) }
                }
            }
            form.command data-command=(order.name) {
                (hidden("asset", name))
                @for (field, value) in &fields { (hidden(field, value.as_str().unwrap_or_default())) }
                div { button { "Save this change" } }
            }
        }
    }
}

fn changes_card(viewer: &Viewer, name: &str, changes: &[LiveChange]) -> Markup {
    html! {
        h2 { "Live changes" }
        @if changes.is_empty() { p.quiet { "None: it is watched as the settings file says." } }
        @for change in changes {
            div.entry {
                div.alarm-line {
                    code { (change.adjustment) }
                    div.quiet {
                        "Change " (change.number) " for " (parts::name(&change.adjustment.asset)) ", " (viewer.clock.time(change.time))
                        @if let Some(by) = &change.by { ", by " (by) }
                        @if let Some(note) = &change.note { ": " (note) }
                    }
                }
                form.command data-command="remove" {
                    (hidden("asset", name)) (hidden("command", "remove")) (hidden("change", &change.number.to_string()))
                    button { "Remove" }
                }
            }
        }
        @if !changes.is_empty() {
            details {
                summary { "As TOML, for the end of the settings file" }
                pre { (changes.iter().map(LiveChange::to_toml).collect::<Vec<_>>().join("\n")) }
            }
        }
    }
}

/// A verb's form, filled in if it is the one that was `given`.
fn form(viewer: &Viewer, name: &str, verb: Entry, given: &Given) -> Markup {
    let (command, has_preview) = (verb.name(), has_field(verb, "preview") && !is_pattern(name));
    let is_given = given.get("command").is_some_and(|given| *given == *command);
    let value = |field: Field| match field.takes() {
        // Times are typed as they are shown.
        Takes::Zone => viewer.clock.zone.iana_name().unwrap_or_default(),
        _ => {
            given.get(field.name()).filter(|_| is_given).and_then(Value::as_str).unwrap_or_default()
        }
    };
    // With nothing to fill in, one click would do it.
    let question = verb.fields().next().is_none().then(|| verb.meaning());
    let fields = html! {
        (hidden("command", &command))
        div.fields {
            @for field in verb.fields().filter(|field| field.name() != "preview") {
                label { b { (title(field.name())) } (control(field, value(field))) span.quiet { (field.meaning()) } }
            }
        }
    };
    html! {
        details.verb id={ "verb-" (command) } open[is_given] {
            summary { b { (title(&command)) } " " span.quiet { (verb.meaning()) } }
            @if has_preview {
                form action="adjust" { (hidden("name", name)) (fields) button { "Preview" } }
            } @else {
                form data-command=(command) data-confirm=[question] { (hidden("asset", name)) (fields) button { (title(&command)) } }
            }
        }
    }
}

fn control(field: Field, value: &str) -> Markup {
    let (name, required) = (field.name(), field.is_required());
    match field.takes() {
        Takes::Switch => html! { input type="checkbox" name=(name) value="true"; },
        Takes::Choice(choices) => html! {
            select name=(name) {
                option value="" {}
                @for choice in choices { option selected[choice == value] { (choice) } }
            }
        },
        Takes::Number => {
            html! { input type="number" step="any" name=(name) value=(value) required[required]; }
        }
        Takes::Time => {
            html! { input type="datetime-local" name=(name) value=(value) required[required]; }
        }
        Takes::Tag => {
            html! { input list="tags" autocomplete="off" name=(name) value=(value) required[required]; }
        }
        Takes::Zone | Takes::Text => html! { input name=(name) value=(value) required[required]; },
    }
}

fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// `judge_while` as "Judge while".
fn title(name: &str) -> String {
    let (first, rest) = name.split_at(1);
    first.to_uppercase() + &rest.replace('_', " ")
}
