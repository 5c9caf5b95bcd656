//! What the fleet shows until there is an asset.

use maud::{Markup, html};

use crate::config::Broker;
use crate::ingest::topic;
use crate::plot::text;

/// `unread` messages have arrived, with no reading in any.
pub fn first_steps(broker: &Broker, unread: u64) -> Markup {
    html! {
        div #first-steps data-live {
            h1 { "No assets yet" }
            section.card {
                p {
                    "isowatch listens on " code { (broker.address().to_string()) } " to "
                    @for filter in &broker.topics { code { (filter) } " " }
                    "and lists each machine here as soon as it sends a reading."
                }
                @if unread == 0 { @for advice in topic::advice(&broker.topics) { p { b { (advice) } } } }
                @if unread > 0 { p { b { (text::counted(unread, "message")) " arrived, with no reading in any. " } a href="messages" { "See why" } } }
                h2 { "Send a reading" }
                pre { (crate::mqtt::publish_example(broker, &example_topic(&broker.topics), r#"{"temperature": 61.2, "vibration": 2.4}"#)) }
                h2 { "Or listen to your plant's broker" }
                pre { "isowatch run --broker mqtt://HOST:1883 --topic 'plant/#'" }
                h2 { "Or watch a simulated plant" }
                pre { "isowatch demo" }
            }
        }
    }
}

/// A topic that the first of the filters matches.
fn example_topic(filters: &[String]) -> String {
    let filter = filters.first().map_or("#", String::as_str);
    let shared = filter.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
    match shared.map_or(filter, |(_group, filter)| filter) {
        "#" => "plant/pump".to_owned(),
        filter => filter.replace(['+', '#'], "pump"),
    }
}
