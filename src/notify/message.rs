//! News in words. A message is plain text of bounded size, whatever the names in it hold.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::news::{Event, Facts, News, Subject};
use super::rules::CAPACITY;
use crate::engine::Time;

/// The bytes of an asset's name in a title.
const NAME_BYTES: usize = 100;
/// The bytes of one line. Escaped for Slack it is within a section's 3,000 characters.
const LINE_BYTES: usize = 560;
/// The bytes of all lines. ntfy turns a message of over 4,096 bytes into an attachment.
const TEXT_BYTES: usize = 3_800;
/// More lines are not read, and Slack takes at most 50 blocks.
const MOST_LINES: usize = 20;
/// A longer link gives way to the inbox's.
const LINK_BYTES: usize = 1_000;
/// What is escaped in a link's query.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What is sent at one time.
#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// The same in each attempt to send the same news.
    pub id: String,
    pub title: String,
    pub lines: Vec<String>,
    pub link: String,
    /// Whether someone is asked to act.
    pub is_urgent: bool,
    /// Each piece of news in full, for programs.
    pub events: Vec<Value>,
    /// The mailboxes that it has yet to reach; none if it is for all.
    pub only_for: Vec<String>,
}

/// What the words of a message depend on.
#[derive(Clone)]
pub struct Wording {
    /// The page's address, with no slash at its end.
    pub page: String,
    pub zone: TimeZone,
}

impl Wording {
    /// The message of an `instance` for a `batch` of news, which is not empty.
    pub fn message(&self, instance: &str, batch: &[News]) -> Message {
        let (title, lines, link) = match batch {
            [news] => (title(news), self.in_full(news), self.link(news)),
            _ => {
                let lines = batch.iter().map(|news| self.in_brief(news)).collect();
                (storm_title(batch), lines, self.inbox())
            }
        };
        let newest = batch.iter().map(|news| news.number).max().unwrap_or_default();
        Message {
            id: format!("{instance}-{newest}-{}", batch.len()),
            title,
            lines: fit(lines),
            link,
            is_urgent: batch.iter().any(|news| news.event.is_urgent()),
            events: batch.iter().map(|news| self.event(instance, news)).collect(),
            only_for: batch[0].only_for.clone(),
        }
    }

    /// The message that tries the route of this name.
    pub fn test(&self, route: &str, now: Time) -> Message {
        let details = vec![format!("The route \"{route}\" works. Check that the link does too.")];
        let (subject, facts) = (Subject::Test, Facts::new(now, details));
        let news = News::new(now.micros(), now, subject, Event::Report, facts);
        self.message("test", &[news])
    }

    fn in_full(&self, news: &News) -> Vec<String> {
        let mut lines = news.facts.details.clone();
        if let (Some(first), Some(_)) = (lines.first_mut(), news.facts.ended) {
            first.insert_str(0, "It was: ");
        }
        if news.subject != Subject::Test {
            lines.push(self.when(&news.facts));
        }
        lines
    }

    fn in_brief(&self, news: &News) -> String {
        format!("{}. {}", title(news), self.in_full(news).join(" · "))
    }

    fn when(&self, facts: &Facts) -> String {
        let local = |time: Time| {
            Timestamp::from(time)
                .to_zoned_datetime(self.zone.clone())
                .strftime("%F %H:%M %Z")
                .to_string()
        };
        match facts.ended {
            Some(ended) => format!("From {} to {}", local(facts.since), local(ended)),
            None => format!("Since {}", local(facts.since)),
        }
    }

    fn inbox(&self) -> String {
        format!("{}/inbox", self.page)
    }

    fn link(&self, news: &News) -> String {
        let link = news.subject.asset().zip(news.facts.alarm.as_ref()).map(|(asset, alarm)| {
            let asset = utf8_percent_encode(asset, RESERVED);
            format!("{}/alarm?asset={asset}&id={}", self.page, alarm.id)
        });
        link.filter(|link| link.len() <= LINK_BYTES).unwrap_or_else(|| self.inbox())
    }

    fn event(&self, instance: &str, news: &News) -> Value {
        let alarm = news.facts.alarm.as_ref();
        json!({
            "id": format!("{instance}-{}", news.number),
            "about": news.subject.as_str(),
            "event": news.event,
            "time": news.time,
            "since": news.facts.since,
            "ended": news.facts.ended,
            "asset": news.subject.asset(),
            "alarm": alarm.map(|alarm| alarm.id),
            "kind": alarm.map(|alarm| alarm.kind),
            "cause": alarm.and_then(|alarm| alarm.cause.as_ref()),
            "summary": news.facts.details.first(),
            "link": self.link(news),
        })
    }
}

fn title(news: &News) -> String {
    let what = match &news.subject {
        Subject::Alarm(asset, _) => clip(asset, NAME_BYTES),
        Subject::Outage => "machines fell silent together".to_owned(),
        Subject::Broker => "isowatch has lost its broker".to_owned(),
        Subject::Store => "isowatch cannot save its state".to_owned(),
        Subject::Digest => "Daily digest from isowatch".to_owned(),
        Subject::Test => "Test from isowatch".to_owned(),
    };
    match news.event {
        Event::Called => format!("Alarm: {what}"),
        Event::Worse => format!("Worse: {what}"),
        Event::Reminder => format!("Not acknowledged: {what}"),
        Event::Passed => format!("Came and went: {what}"),
        Event::Cleared => format!("Cleared: {what}"),
        Event::Report => what,
    }
}

/// Such as "Alarms: 12 new, 3 cleared", for a batch that is in the order of its events.
fn storm_title(batch: &[News]) -> String {
    let part = |alike: &[News]| {
        let word = match alike[0].event {
            Event::Called => "new",
            Event::Worse => "worse",
            Event::Reminder => "not acknowledged",
            Event::Passed => "came and went",
            Event::Cleared => "cleared",
            Event::Report => "listed",
        };
        format!("{} {word}", alike.len())
    };
    let parts: Vec<_> = batch.chunk_by(|a, b| a.event == b.event).map(part).collect();
    // A queue that is full may have dropped news.
    let more = if batch.len() >= CAPACITY { ", and perhaps more" } else { "" };
    format!("Alarms: {}{more}", parts.join(", "))
}

/// As many of the lines as there is room for, and then the number of the others.
fn fit(all: Vec<String>) -> Vec<String> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for line in all.iter().take(MOST_LINES).map(|line| clip(line, LINE_BYTES)) {
        bytes += line.len() + 1;
        if bytes > TEXT_BYTES {
            break;
        }
        lines.push(line);
    }
    if lines.len() < all.len() {
        lines.push(format!("And {} more.", all.len() - lines.len()));
    }
    lines
}

/// `text` as one line of at most so many bytes, with nothing that breaks a line or turns it round.
pub fn clip(text: &str, bytes: usize) -> String {
    const CUT: &str = "…";
    let is_layout = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut line = text.replace(|c: char| c.is_control() || is_layout(c), " ");
    if line.len() > bytes {
        line.truncate(line.floor_char_boundary(bytes - CUT.len()));
        line += CUT;
    }
    line
}

/// Such as "1 machine" or "2 machines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
