//! A message in the shape that each kind of webhook takes, with its text kept as text.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::config::RouteKind;
use crate::notify::Message;
use crate::notify::message::clip;

const OPEN: &str = "Open in isowatch";
/// The longest header that Slack takes.
const SLACK_HEADER: usize = 150;

/// The headers and the body of a request.
pub struct Post {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub fn post(kind: RouteKind, message: &Message) -> Post {
    let body = match kind {
        RouteKind::Ntfy => return ntfy(message),
        RouteKind::Teams => teams(message),
        RouteKind::Slack => slack(message),
        RouteKind::Json | RouteKind::Mail => plain(message),
    };
    Post { headers: vec![("Content-Type", "application/json".to_owned())], body: body.to_string() }
}

fn plain(message: &Message) -> Value {
    json!({
        "version": 1,
        "title": message.title,
        "text": message.lines.join("\n"),
        "link": message.link,
        "urgent": message.is_urgent,
        "events": message.events,
    })
}

/// An Adaptive Card. A `TextBlock` would read Markdown, and a `TextRun` reads only `{{DATE()}}` and
/// `{{TIME()}}`.
fn teams(message: &Message) -> Value {
    let block = |text: &str, weight: &str, color: &str| {
        let text = text.replace("{{", "{ { ");
        let run = json!({ "type": "TextRun", "text": text, "weight": weight, "color": color });
        json!({ "type": "RichTextBlock", "inlines": [run] })
    };
    let color = if message.is_urgent { "attention" } else { "default" };
    let mut body = vec![block(&message.title, "bolder", color)];
    body.extend(message.lines.iter().map(|line| block(line, "default", "default")));
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": body,
                "actions": [{ "type": "Action.OpenUrl", "title": OPEN, "url": message.link }],
            },
        }],
    })
}

/// Blocks of plain text. The outer `text` is what a phone shows. Mentions and links need `<`.
fn slack(message: &Message) -> Value {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let block = |kind: &str, text: String| json!({ "type": kind, "text": { "type": "plain_text", "text": text, "emoji": false } });
    let title = escape(&message.title);
    let mut blocks = vec![block("header", clip(&title, SLACK_HEADER))];
    // Slack refuses an empty section.
    let lines = message.lines.iter().filter(|line| !line.is_empty());
    blocks.extend(lines.map(|line| block("section", escape(line))));
    let link = format!("<{}|{OPEN}>", escape(&message.link));
    blocks.push(
        json!({ "type": "section", "text": { "type": "mrkdwn", "text": link, "verbatim": true } }),
    );
    json!({ "text": title, "mrkdwn": false, "unfurl_links": false, "blocks": blocks })
}

/// Plain text, with the title as an encoded word of RFC 2047, which ntfy decodes.
fn ntfy(message: &Message) -> Post {
    let headers = vec![
        ("Content-Type", "text/plain; charset=utf-8".to_owned()),
        ("Title", format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(&message.title))),
        ("Priority", if message.is_urgent { "high" } else { "default" }.to_owned()),
        ("Click", message.link.clone()),
    ];
    Post { headers, body: message.lines.join("\n") }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::engine::{AlarmKind, Time};
    use crate::notify::Wording;
    use crate::notify::news::{AlarmFacts, Event, Facts, News, Subject};

    /// The message for so many calls, each with this text for its asset and its sentence.
    fn message(text: &str, calls: u64) -> Message {
        let news = |id| {
            let alarm = Some(AlarmFacts { id, kind: AlarmKind::Process, cause: None });
            let facts = Facts { alarm, ..Facts::new(Time::default(), vec![text.to_owned()]) };
            let subject = Subject::Alarm(text.into(), id);
            News::new(id as i64, facts.since, subject, Event::Called, facts)
        };
        let wording = Wording { page: "https://watch.example".into(), zone: TimeZone::UTC };
        wording.message("i", &(1..=calls).map(news).collect::<Vec<_>>())
    }

    #[test]
    fn slack_gets_no_mention_and_only_our_link() {
        let shape = slack(&message("<!channel> & <https://a.example|b>", 1));
        assert_eq!(shape["text"], "Alarm: &lt;!channel&gt; &amp; &lt;https://a.example|b&gt;");
        assert_eq!(shape.to_string().matches('<').count(), 1);
        assert_eq!(shape.to_string().matches(r#""type":"mrkdwn""#).count(), 1);
    }

    #[test]
    fn a_card_holds_no_element_that_reads_markdown_and_no_function() {
        let card = teams(&message("[a](https://a.example) {{{DATE(2020-01-01T00:00:00Z)}}", 1));
        let body = card["attachments"][0]["content"]["body"].as_array().unwrap();
        assert!(body.iter().all(|block| block["type"] == "RichTextBlock"));
        let sentence = &body[1]["inlines"][0]["text"];
        assert_eq!(sentence, "[a](https://a.example) { { {DATE(2020-01-01T00:00:00Z)}}");
    }

    #[test]
    fn ntfy_gets_headers_of_plain_ascii() {
        let Post { headers, body } = ntfy(&message("Kühler 3\r\nEmail: a&b", 1));
        let title =
            format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode("Alarm: Kühler 3  Email: a&b"));
        assert_eq!(headers[1].1, title);
        let link = "https://watch.example/alarm?asset=K%C3%BChler%203%0D%0AEmail%3A%20a%26b&id=1";
        assert_eq!(headers[3].1, link);
        assert_eq!(body, "Kühler 3  Email: a&b\nSince 1970-01-01 00:00 UTC");
    }

    #[test]
    fn every_shape_stays_within_its_limits() {
        for (text, calls) in [("a", 1_000), ("&", 1), ("\"", 50), ("泵", 1), ("泵", 50)] {
            let message = message(&text.repeat(if calls < 1_000 { 20_000 } else { 1 }), calls);
            assert!(ntfy(&message).body.len() <= 4_096);
            assert!(teams(&message).to_string().len() <= 14_000, "28 KB, counted as UTF-16");
            let slack = slack(&message);
            let length = |block: &Value| block["text"]["text"].as_str().unwrap().chars().count();
            let blocks = slack["blocks"].as_array().unwrap();
            assert!(blocks.len() <= 50 && length(&blocks[0]) <= 150);
            assert!(blocks.iter().all(|block| (1..=3_000).contains(&length(block))));
        }
    }

    #[test]
    fn a_storm_counts_what_it_cannot_list_and_programs_get_all_of_it() {
        let shape = plain(&message("a", 30));
        assert_eq!(shape["title"], "Alarms: 30 new");
        assert_eq!(shape["link"], "https://watch.example/inbox");
        assert!(shape["text"].as_str().unwrap().ends_with("UTC\nAnd 10 more."));
        assert_eq!(shape["events"][29]["link"], "https://watch.example/alarm?asset=a&id=30");
    }
}
