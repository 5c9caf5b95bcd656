//! An asset's charts over a period, and the ways to choose that period.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;

use super::links::{address, alarm_line, pager};
use super::viewer::Viewer;
use crate::engine::{Detail, TagDetail, Time};
use crate::plot::{Sheet, text};
use crate::review::{POINTS, Search};
use crate::service::http::Failure;
use crate::service::http::view::asset::{ALL, Asset, MOST_ALARMS, PERIODS, Stretch};
use crate::service::http::view::period::PeriodQuery;

/// Charts on one page: an asset may have hundreds of tags.
const TAGS: usize = 12;
/// The alarms of a period that are listed under its charts.
const ALARMS: usize = 10;
/// Charts are drawn again when a further row is due, and at least once in this many seconds.
const LONGEST_PAUSE: f64 = 60.0;

/// Which of an asset's tags to draw.
#[derive(Deserialize)]
pub struct TagQuery {
    pub name: String,
    /// Words that a tag's name must all contain.
    #[serde(default)]
    pub tags: String,
    #[serde(default)]
    offset: usize,
}

/// The charts of an asset, with their controls and the alarms that they show.
pub async fn of_asset(
    viewer: &Viewer,
    asset: &Asset,
    query: &TagQuery,
    mut asked: PeriodQuery,
) -> Result<Markup, Failure> {
    if asked.from.is_empty() && asked.to.is_empty() {
        asked.from = asset.usual_period().to_owned();
    }
    let found = matching_tags(&asset.detail, &query.tags);
    let shown: Vec<_> = found.iter().skip(query.offset).take(TAGS).collect();
    let names = shown.iter().map(|tag| tag.tag.clone()).collect();
    let Stretch { period, frame, alarms } =
        asset.stretch(&viewer.handle, &asked, &viewer.clock.zone, names).await?;
    let tags = asset.tags_as_drawn(&viewer.handle);
    let sheet = Sheet::new(&frame, period, &tags, &alarms, &viewer.clock.zone).live();

    let here = address("asset", &[("name", &query.name), ("tags", &query.tags)]);
    let as_asked = address(
        "asset",
        &[("name", &query.name), ("tags", &query.tags), ("from", &asked.from), ("to", &asked.to)],
    );
    let [from, to] = period.map(|time| time.to_string());
    let all_alarms = address(
        "inbox",
        &[("search", &query.name), ("from", &from), ("to", &to), ("reviewed", "true")],
    );
    Ok(html! {
        div data-pause=(pause(period)) {
            div.bar { (presets(&here, &asked)) span.steps { (steps(&here, period)) } }
            p.quiet { (viewer.clock.time(period[0])) " to " (viewer.clock.time_after(period[1], period[0])) ". Drag across a chart to zoom in." }
            @if found.is_empty() { p.quiet { "No tag's name matches." } }
            (sheet.around(html! {
                div.columns {
                    @for tag in shown { (sheet.tag(&tag.tag, remark(tag))) }
                    (sheet.wear()) (sheet.scores())
                }
            }))
            (pager(&as_asked, query.offset, TAGS, found.len()))
            @if !alarms.is_empty() {
                h3 { @if alarms.len() >= MOST_ALARMS as usize { "The latest " } (text::counted(alarms.len(), "alarm")) " in this period" }
                @for alarm in alarms.iter().take(ALARMS) { (alarm_line(alarm, &viewer.clock, false)) }
                @if alarms.len() > ALARMS { p { a href=(all_alarms) { "Find them in the inbox" } } }
            }
        }
    })
}

/// The seconds after which the charts of a period are drawn again.
pub fn pause([from, to]: [Time; 2]) -> u32 {
    (to.seconds_since(from) / POINTS as f64).min(LONGEST_PAUSE) as u32
}

/// The tags that a search finds: those that lead an alarm, those in drift, and then the rest.
fn matching_tags<'a>(detail: &'a Detail, words: &str) -> Vec<&'a TagDetail> {
    let (search, alarms) = (Search::new(words), &detail.summary.alarms.alarms);
    let leading: Vec<_> = alarms.iter().flat_map(|alarm| &alarm.explanation.tags).collect();
    let mut tags: Vec<_> = detail.series.iter().filter(|tag| search.finds(&tag.tag)).collect();
    tags.sort_by(|a, b| alphanumeric_sort::compare_str(&a.tag, &b.tag));
    tags.sort_by_key(|tag| {
        let place = leading.iter().position(|part| part.tag == tag.tag);
        (place.unwrap_or(usize::MAX), tag.drift <= 1.0)
    });
    tags
}

fn remark(tag: &TagDetail) -> Markup {
    html! {
        @if let Some(&value) = tag.values.iter().rfind(|value| !value.is_nan()).filter(|_| !tag.state) {
            "now " strong { (text::number(value)) }
        }
        @if tag.drift > 0.0 { span.drift[tag.drift > 1.0] { " · wear " (text::multiple(tag.drift)) } }
    }
}

fn presets(here: &str, asked: &PeriodQuery) -> Markup {
    let periods = PERIODS.iter().map(|&(from, words, _)| (from, words)).chain([(ALL, "All")]);
    html! {
        span.presets {
            @for (from, words) in periods {
                @let is_chosen = asked.from == from && asked.to.is_empty();
                a href={ (here) "&from=" (from) } aria-current=[is_chosen.then_some("true")] { (words) }
            }
        }
    }
}

/// Links to the periods next to this one, and around it, of the page at `here`.
pub fn steps(here: &str, [from, to]: [Time; 2]) -> Markup {
    let length = Duration::from_secs_f64(to.seconds_since(from).max(1.0));
    let steps = [
        ("Earlier", from - length / 2, to - length / 2),
        ("Zoom out", from - length, to + length),
        ("Later", from + length / 2, to + length / 2),
    ];
    html! { @for (words, from, to) in steps { a href={ (here) "&from=" (from) "&to=" (to) } { (words) } } }
}

/// Fields for a period's exact ends.
pub fn exact_period(asked: &PeriodQuery) -> Markup {
    html! {
        @for (name, label, value) in [("from", "From", &asked.from), ("to", "To", &asked.to)] {
            label.quiet { (label) " " input data-filter type="datetime-local" name=(name) value=[value.parse::<jiff::civil::DateTime>().ok()]; }
        }
    }
}
