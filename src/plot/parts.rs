//! Pieces of HTML that the live page and the reports both show.

use maud::{DOCTYPE, Markup, Render, html};

use crate::engine::{AlarmKind, Priority};

/// What wear is, wherever it is shown.
pub const WEAR_MEANS: &str = "the slow departure from health at equal load, where 1 is the limit";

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

/// A name that wraps between its levels, and within one only if that is wider than the screen.
pub fn name(name: &str) -> Markup {
    html! { span.name { @for level in name.split_inclusive('/') { span.level { (level) } } } }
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

/// What the marks on charts mean: a class and its meaning for each.
pub fn legend<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { p.legend { @for (class, meaning) in keys { span { i class=(class) {} (meaning) } } } }
}

/// A bar filled to a share from 0 to 1.
pub fn meter(share: f32) -> Markup {
    html! { progress value=(format!("{:.3}", share.clamp(0.0, 1.0))) {} }
}
