//! The report of `replay`.

use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::{MAX_ALARMS, siblings};
use crate::engine::AlarmKind;
use crate::plot::text::{self, Clock};
use crate::plot::{Sheet, alarm, health, parts};
use crate::review::{Overview, Recorded, Recording};

/// Assets that get a row in the table.
const MAX_LISTED: usize = 1_000;

/// The report, with times in `zone`. `source` names the replayed file.
pub fn html(recording: &Recording, source: &str, zone: &TimeZone) -> String {
    let (assets, clock) = (&recording.assets, Clock::of_report(zone));
    let total = |of: &dyn Fn(&Recorded) -> u64| text::count(assets.iter().map(of).sum::<u64>());
    let of_kind = |kind| {
        total(&|asset| asset.alarms.iter().filter(|(alarm, _)| alarm.kind == kind).count() as u64)
    };
    let mut room = MAX_ALARMS;
    let body = html! {
        (parts::facts([
            ("assets", text::count(assets.len())),
            ("readings", total(&|asset| asset.counts.readings)),
            ("flagged", total(&|asset| asset.counts.flagged)),
            ("process alarms", of_kind(AlarmKind::Process)),
            ("sensor alarms", of_kind(AlarmKind::Sensor)),
            ("drift alarms", of_kind(AlarmKind::Drift)),
            ("at high priority", total(&|asset| asset.calls() as u64)),
        ]))
        @if assets.len() > 1 { (table(assets)) }
        (siblings(&recording.siblings))
        @for (place, asset) in assets.iter().enumerate().filter(|(_, asset)| has_section(asset)) {
            section.card id={ "asset-" (place) } {
                h2 { (parts::name(&asset.name)) }
                (verdict(asset))
                @if let Some(overview) = &asset.overview { (charts(asset, overview, zone)) }
                (alarms(asset, &clock, &mut room))
            }
        }
        footer { "Times are in " (clock.zone_name()) ". An alarm at high priority would have called someone." }
    };
    super::page("Replay", source, body)
}

fn has_section(asset: &Recorded) -> bool {
    asset.overview.is_some() || !asset.alarms.is_empty()
}

fn table(assets: &[Recorded]) -> Markup {
    const COLUMNS: [&str; 5] =
        ["Readings", "Flagged", "Alarms", "At high priority", "Wear at the end"];
    let cells = |asset: &Recorded| {
        let wear = match asset.health.as_ref().filter(|health| !health.days.is_empty()) {
            _ if asset.counts.scored == 0 => "still learning".to_owned(),
            Some(health) => text::multiple(health.wear),
            None => "–".to_owned(),
        };
        let counts = [
            asset.counts.readings,
            asset.counts.flagged,
            asset.alarms.len() as u64,
            asset.calls() as u64,
        ];
        counts.map(text::count).into_iter().chain([wear])
    };
    html! {
        section.card {
            h2 { "Assets, worst first" }
            table.results {
                thead { tr { th { "Asset" } @for column in COLUMNS { th { (column) } } } }
                @for (place, asset) in assets.iter().enumerate().take(MAX_LISTED) {
                    tr {
                        td data-name="Asset" { @if has_section(asset) { a href={ "#asset-" (place) } { (parts::name(&asset.name)) } } @else { (parts::name(&asset.name)) } }
                        @for (column, cell) in COLUMNS.iter().zip(cells(asset)) { td data-name=(column) { (cell) } }
                    }
                }
            }
            @if assets.len() > MAX_LISTED { p.quiet { "And " (text::count(assets.len() - MAX_LISTED)) " more." } }
        }
    }
}

fn verdict(asset: &Recorded) -> Markup {
    html! {
        p {
            @if asset.counts.scored == 0 { b { "The file ended while this asset was learning, so none of its readings was judged." } " --warmup shortens that." }
            @else if asset.alarms.is_empty() { "No alarms in the " (text::counted(asset.counts.scored, "reading")) " after its learning. " }
            @else { (text::counted(asset.alarms.len(), "alarm")) ", " (text::count(asset.calls())) " at high priority. " }
            @if let Some(health) = asset.health.as_ref().filter(|health| !health.days.is_empty()) { "At the end: " (health::wear_sentence(health)) }
        }
    }
}

fn charts(asset: &Recorded, overview: &Overview, zone: &TimeZone) -> Markup {
    let alarms = asset.alarms.iter().map(|(alarm, _)| alarm);
    let sheet = Sheet::new(&overview.frame, overview.period, &asset.tags, alarms, zone);
    sheet.around(html! {
        div.columns {
            @for (tag, caused) in &overview.tags {
                (sheet.tag(tag, html! { @if *caused > 0 { "cause of " (text::counted(*caused, "alarm")) } }))
            }
            (sheet.wear()) (sheet.scores())
        }
        @if overview.further_tags > 0 { p.quiet { "And " (text::counted(overview.further_tags, "more tag")) "." } }
    })
}

/// As many of an asset's alarms as there is `room` left for.
fn alarms(asset: &Recorded, clock: &Clock, room: &mut usize) -> Markup {
    let (listed, left_out) = asset.alarms.split_at(asset.alarms.len().min(*room));
    *room -= listed.len();
    html! {
        @if !listed.is_empty() { h3 { "Its alarms, high priority first" } }
        @for (record, close_up) in listed {
            @match close_up {
                Some(close_up) => (alarm::in_full(record, close_up, &asset.tags, clock)),
                None => (alarm::named_line(record, clock)),
            }
        }
        @if !left_out.is_empty() { p { (text::counted(left_out.len(), "alarm")) " are left out. --alarms writes them all." } }
    }
}
