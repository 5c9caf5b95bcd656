//! The weekly report.

use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::{MAX_CHARTS, alarm_list, siblings};
use crate::engine::{AlarmKind, Priority};
use crate::plot::text::{self, Clock};
use crate::plot::{alarm, health, parts};
use crate::review::{Noisy, Week};
use crate::state::AlarmRecord;

/// The report of a period, with times in `zone`.
pub fn html(week: &Week, zone: &TimeZone) -> String {
    let clock = Clock::of_report(zone);
    let (sensors, machines): (Vec<_>, Vec<_>) =
        week.alarms.iter().partition(|alarm| alarm.kind == AlarmKind::Sensor);
    let count = |holds: &dyn Fn(&AlarmRecord) -> bool| {
        text::count(week.alarms.iter().filter(|alarm| holds(alarm)).count())
    };
    let body = html! {
        (parts::facts([
            ("assets", text::count(week.assets)),
            ("alarms", text::count(week.alarms.len())),
            ("at high priority", count(&|alarm| alarm.priority == Priority::High)),
            ("confirmed", count(&|alarm| is_judged(alarm, "confirm"))),
            ("false", count(&|alarm| is_judged(alarm, "false_alarm"))),
            ("not reviewed", count(&|alarm| !alarm.is_reviewed())),
        ]))
        section.card #worsening { h2 { "Machines that are getting worse" } (worsening(week, zone)) }
        (siblings(&week.siblings))
        section.card #alarms { h2 { "Alarms, and what came of them" } (alarm_list(&machines, &clock)) }
        section.card #sensors { h2 { "Bad sensors, and machines that fell silent" } (alarm_list(&sensors, &clock)) }
        section.card #noisiest { h2 { "The noisiest tags" } (noisiest(week)) }
        @if !week.close_ups.is_empty() {
            section.card #calls {
                h2 { "Alarms at high priority, in close-up" }
                @for (record, (close_up, tags)) in week.alarms.iter().zip(&week.close_ups) {
                    (alarm::in_full(record, close_up, tags, &clock))
                }
            }
        }
        footer { "Times are in " (clock.zone_name()) ". Wear and siblings are as they stood when this report was made." }
    };
    let [from, to] =
        week.period.map(|time| zone.to_datetime(time.into()).strftime("%-d %B %Y").to_string());
    super::page("Plant", &format!("{from} to {to}"), body)
}

fn is_judged(alarm: &AlarmRecord, command: &str) -> bool {
    alarm.judgement().is_some_and(|judgement| judgement.command == command)
}

fn worsening(week: &Week, zone: &TimeZone) -> Markup {
    let (charted, others) = week.worsening.split_at(week.worsening.len().min(MAX_CHARTS));
    html! {
        p.quiet { @if charted.is_empty() { "None." } @else { "Wear is " (parts::WEAR_MEANS) "." } }
        @for asset in charted { (health::wear(asset, zone, parts::name(&asset.asset))) }
        @for asset in others { p { b { (parts::name(&asset.asset)) } ". " (health::wear_sentence(asset)) } }
    }
}

fn noisiest(week: &Week) -> Markup {
    let (noisy, [from, to]) = (week.noisiest(), week.period);
    let seconds = |alarm: &&AlarmRecord| {
        alarm.cleared.unwrap_or(to).min(to).seconds_since(alarm.raised.max(from))
    };
    html! {
        @if noisy.is_empty() { p.quiet { "No tag raised more than one alarm." } }
        @else {
            table {
                tr { th { "Asset and tag" } th { "Alarms" } th { "False" } th { "In alarm" } }
                @for Noisy { asset, tag, alarms } in &noisy {
                    tr {
                        td.name { (parts::name(asset)) " " b { (tag) } }
                        td { (alarms.len()) }
                        td { (alarms.iter().filter(|alarm| is_judged(alarm, "false_alarm")).count()) }
                        td.nowrap { (text::span(alarms.iter().map(seconds).sum())) }
                    }
                }
            }
        }
    }
}
