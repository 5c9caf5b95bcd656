//! An asset's wear over weeks, and its place among its siblings.

use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::axis::Axis;
use super::chart::Chart;
use super::trace::range_of;
use super::{Timeline, parts, text};
use crate::health::{Health, Kin, Siblings, Standout};

/// The chart of an asset's days; `None` until there are two.
pub fn wear_chart(health: &Health, zone: &TimeZone) -> Option<Chart> {
    let times: Vec<_> = health.days.iter().map(|day| day.time).collect();
    let [first, .., last] = times[..] else { return None };
    let wear = health.days.iter().map(|day| f64::from(day.wear)).collect();
    Some(Timeline::of_period(&times, [first, last], zone).wear(&wear))
}

/// "0.6, from gearbox_temp: rising steadily".
pub fn wear_sentence(health: &Health) -> Markup {
    html! {
        "Wear " strong { (text::multiple(health.wear)) }
        @if let Some(tag) = &health.cause { ", most in " b.name { (tag) } }
        ": " (health.outlook.in_words()) "."
    }
}

/// An asset's wear in words and as a chart, under `title`.
pub fn wear(health: &Health, zone: &TimeZone, title: Markup) -> Markup {
    html! {
        div.worn.drift[health.outlook.is_worsening()] {
            div { b { (title) } p { (wear_sentence(health)) } }
            @if let Some(chart) = wear_chart(health, zone) { div.frame { (chart) } }
        }
    }
}

/// What was compared, and how many stand apart.
pub fn compared(siblings: &Siblings) -> String {
    let (assets, apart) = (text::counted(siblings.compared(), "asset"), siblings.apart().len());
    let found = match apart {
        0 => "None stands apart".to_owned(),
        1 => "One stands apart".to_owned(),
        _ => format!("{} stand apart", text::count(apart)),
    };
    format!(
        "{assets} share their tags with three or more others, and were compared with those at equal conditions. {found}."
    )
}

/// Each tag in which an asset stands apart, in words and as a chart, under `title`.
pub fn standouts(kin: &Kin, title: &Markup) -> Markup {
    html! {
        @for standout in &kin.standouts {
            div.worn {
                div { b { (title) } p { (standout_sentence(standout, kin.siblings)) } }
                div { div.frame.strip { (strip(standout)) } (parts::legend([("dot alike", "siblings"), ("dot drift", "this asset")])) }
            }
        }
    }
}

pub fn standout_sentence(standout: &Standout, siblings: usize) -> Markup {
    let Standout { tag, value, expected: [low, high], conditions, .. } = standout;
    let [value, low, high] = text::numbers([*value, *low, *high]);
    html! {
        b.name { (tag) } " averages " strong { (value) } ", where its " (text::counted(siblings, "sibling"))
        " show " (low) " to " (high)
        @if !conditions.is_empty() { " at equal " span.name { (conditions.join(" and ")) } } "."
    }
}

/// A dot for each sibling along the tag's values.
fn strip(standout: &Standout) -> Chart {
    let x = Axis::around(range_of(standout.others.iter().copied().chain([standout.value])));
    // Dots take turns in height, so that close ones do not hide each other.
    let heights = [0.5, 0.3, 0.7, 0.4, 0.6].into_iter().cycle();
    Chart::new(x, Axis { range: [0.0, 1.0], ticks: Vec::new() })
        .dots("large alike", standout.others.iter().copied().zip(heights))
        .dots("large drift", [(standout.value, 0.5)])
}
