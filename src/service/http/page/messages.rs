//! What is being rejected or passed over, and why.

use axum::response::Html;
use maud::{Markup, html};

use super::viewer::Viewer;
use crate::plot::text;
use crate::service::Problem;
use crate::service::http::Failure;
use crate::service::http::view::messages::Messages;

pub async fn page(viewer: Viewer) -> Result<Html<String>, Failure> {
    let messages = Messages::fetch(&viewer.handle).await?;
    let body = html! {
        h1 { "Messages that gave no reading" }
        div #messages data-live {
            (reasons(&viewer, "Rejected", "These could not be read.", &messages.rejected))
            @if !messages.unreadable_nodes.is_empty() {
                section.card {
                    h2 { "Sparkplug nodes that cannot be read yet" }
                    p.quiet { "Their births have not been seen. Restart them, or set " code { "ingest.sparkplug_rebirth = true" } " to ask each for one." }
                    @for node in &messages.unreadable_nodes { div { code.name { (node) } } }
                }
            }
            (reasons(&viewer, "Passed over", "These were understood, and hold nothing to score.", &messages.passed_over))
        }
    };
    Ok(viewer.page("messages", "Messages", body))
}

fn reasons(viewer: &Viewer, title: &str, meaning: &str, problems: &[Problem]) -> Markup {
    html! {
        section.card {
            h2 { (title) }
            p.quiet { (if problems.is_empty() { "None since the service started." } else { meaning }) }
            @for problem in problems {
                div.reason {
                    div { b { (text::count(problem.count)) } div.quiet { "last " (viewer.clock.time(problem.last)) } }
                    div { (problem.detail) @for topic in &problem.topics { div.quiet { code.name { (topic) } } } @if !problem.sample.is_empty() { pre.name { (problem.sample) } } }
                }
            }
        }
    }
}
