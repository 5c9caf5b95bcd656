//! Pieces of HTML that the live page and the reports both show.

use maud::{DOCTYPE, Markup, Render, html};

use super::text;
use crate::engine::{AlarmKind, Explanation, Priority};

/// A whole page.
pub fn document(title: &str, head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                (head)
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// The product's mark and name.
pub fn brand() -> Markup {
    html! {
        svg.mark viewBox="0 0 24 24" aria-hidden="true" {
            path d="M2 16h4l2-3 3 5 2-2h9" {}
            circle cx="17" cy="7" r="2.4" {}
        }
        "isowatch"
    }
}

/// A name that wraps between its levels.
pub fn name(name: &str) -> Markup {
    html! { @for level in name.split_inclusive('/') { (level) wbr; } }
}

/// A state, told by its shape and its words as well as its colour.
pub fn badge(class: &str, words: &str) -> Markup {
    html! { span class={ "badge " (class) } { (words) } }
}

/// The badge of a kind of alarm.
pub fn alarm_badge(kind: AlarmKind) -> Markup {
    badge(kind.as_str(), kind.as_str())
}

/// An alarm's priority in words.
pub fn priority(priority: Priority) -> Markup {
    html! { span.priority.nowrap.(priority.as_str()) { (priority.as_str()) " priority" } }
}

/// Figures side by side, each over its name.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> Markup {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

/// A chart under its title, with a remark beside the title.
pub fn figure(title: &str, remark: impl Render, chart: impl Render) -> Markup {
    html! {
        figure {
            figcaption { b.name { (title) } span { (remark) } }
            div.frame { (chart) }
        }
    }
}

/// The chart of an asset's scores.
pub fn score_figure(chart: impl Render) -> Markup {
    figure(
        "Forest score",
        "higher is stranger, but a brief peak raises no alarm, and most come from other evidence",
        chart,
    )
}

/// What the marks on charts mean: a class and its meaning for each.
pub fn legend<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { p.legend { @for (class, meaning) in keys { span { i class=(class) {} (meaning) } } } }
}

/// What the marks on an asset's charts mean.
pub fn asset_legend() -> Markup {
    legend([
        ("band", "expected"),
        ("limit", "limit for a sustained score"),
        ("shade process", "process alarm"),
        ("shade sensor", "sensor alarm"),
        ("shade drift", "drift alarm"),
    ])
}

/// A bar filled to a share from 0 to 1.
pub fn meter(share: f32) -> Markup {
    html! { progress value=(format!("{:.3}", share.clamp(0.0, 1.0))) {} }
}

/// The leading tags and the evidence behind a flag.
pub fn evidence(explanation: &Explanation) -> Markup {
    let kinds: Vec<_> = explanation.evidence.iter().map(|kind| kind.in_words()).collect();
    html! {
        @if !explanation.tags.is_empty() {
            table.evidence {
                tr { th { "Tag" } th { "Value" } th { "Expected" } th { "Share" } }
                @for part in &explanation.tags {
                    tr {
                        td.name { (part.tag) }
                        td { (text::number(part.value.unwrap_or(f64::NAN))) }
                        td { (part.expected.map_or("–".to_owned(), text::range)) }
                        td.nowrap { (meter(part.share)) (format!(" {:.0}%", part.share * 100.0)) }
                    }
                }
            }
        }
        p.quiet {
            @if !kinds.is_empty() { "Evidence: " (kinds.join(", ")) ". " }
            @if let (Some(length), Some(usual)) = (explanation.path_length, explanation.usual_path_length) {
                (format!("The forest isolates this reading in {length:.1} cuts; a usual one takes {usual:.1}."))
            }
        }
    }
}
