//! Influx line protocol, and the naming of a series that it shares with Telegraf's JSON.

use std::borrow::Cow;

use super::is_in_topic;
use super::members::Clock;
use super::route::Route;
use super::vocabulary::Vocabulary;
use crate::ingest::batch::{Batch, NameRef};
use crate::ingest::text::{number, words};
use crate::ingest::{Message, Rejection};

/// Labels that describe a value, and so must not split its asset.
const DESCRIPTIVE: &[&str] = &["quality", "status", "units", "uom", "type", "datatype"];

/// Names a series: its labels tell the asset, and its measurement starts its tags.
pub(super) struct Series<'a> {
    pub topic: &'a str,
    /// Whether a mapping has named the asset.
    pub fixed: bool,
}

impl Series<'_> {
    /// The asset, the start of the tags, and whether the quality is good.
    pub fn names(
        &self,
        batch: &mut Batch,
        mut asset: NameRef,
        mut path: NameRef,
        measurement: &str,
        mut labels: Vec<(Cow<'_, str>, Cow<'_, str>)>,
    ) -> (NameRef, NameRef, bool) {
        if !is_in_topic(measurement, self.topic) {
            path = batch.join(path, measurement);
        }
        labels.sort();
        let mut good = true;
        for (key, value) in &labels {
            good &= !key.eq_ignore_ascii_case("quality") || words::is_good_quality(value);
            // An OPC UA node is a tag of the machine, and the field names it already.
            let skipped = words::among(key, DESCRIPTIVE) || value.starts_with("ns=");
            if self.fixed || skipped || value.len() > 2 && is_in_topic(value, self.topic) {
                continue;
            }
            let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
            asset = batch.join(
                asset,
                &if is_number { format!("{key}={value}").into() } else { value.clone() },
            );
        }
        (asset, path, good)
    }
}

/// Adds the samples of `text` to the batch, if its first line is line protocol, and says whether it is.
pub(super) fn decode(
    text: &str,
    message: &Message<'_>,
    route: &Route,
    vocabulary: &mut Vocabulary,
    batch: &mut Batch,
) -> bool {
    let series = Series { topic: message.topic, fixed: route.is_mapped };
    let base = (batch.name(&route.record.asset), batch.name(&route.record.tag));
    let lines = split(text, b'\n', true)
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut read, mut damaged) = (false, false);
    for line in lines {
        let Some(Line { measurement, labels, fields, time }) = Line::parse(line) else {
            if !read {
                return false;
            }
            damaged = true;
            continue;
        };
        read = true;
        let time = time.and_then(Clock::count).unwrap_or(message.arrived);
        let (asset, path, good) = series.names(batch, base.0, base.1, &measurement, labels);
        for (key, value) in fields.iter().filter(|(key, _)| vocabulary.is_measurement(key)) {
            let tag = batch.join(path, key);
            batch.push(asset, tag, time, good.then_some(*value));
        }
    }
    // The sound lines count all the same.
    batch.flaw = batch.flaw.or(damaged.then_some(Rejection::MalformedLine));
    read
}

struct Line<'a> {
    measurement: Cow<'a, str>,
    labels: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// Those that are not text.
    fields: Vec<(Cow<'a, str>, f64)>,
    time: Option<f64>,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let series = split(line, b' ', false).next()?;
        let mut sections = split(&line[series.len()..], b' ', true).filter(|part| !part.is_empty());
        let (fields, time, None) = (sections.next()?, sections.next(), sections.next()) else {
            return None;
        };
        let time =
            time.map(|count| count.parse::<i64>()).transpose().ok()?.map(|count| count as f64);
        let pair = |pair: &'a str| {
            let key = split(pair, b'=', false).next().filter(|key| !key.is_empty())?;
            Some((unescape(key), pair.get(key.len() + 1..)?))
        };
        let mut names = split(series, b',', false);
        let measurement = unescape(names.next().filter(|name| !name.contains(['=', '[']))?);
        let labels = names.map(|label| pair(label).map(|(key, value)| (key, unescape(value))));
        let mut line =
            Self { measurement, labels: labels.collect::<Option<_>>()?, fields: Vec::new(), time };
        for field in split(fields, b',', true) {
            let (key, text) = pair(field)?;
            let value = match text {
                "t" | "T" | "true" | "True" | "TRUE" => 1.0,
                "f" | "F" | "false" | "False" | "FALSE" => 0.0,
                _ if text.len() > 1 && text.starts_with('"') && text.ends_with('"') => continue,
                _ => (text.parse().ok())
                    .or_else(|| number::exact(text.strip_suffix(['i', 'u'])?.as_bytes()))?,
            };
            line.fields.push((key, value));
        }
        Some(line)
    }
}

/// Splits at each `mark` that is not escaped, nor within a field's quotes if those `count`.
fn split(text: &str, mark: u8, quotes_count: bool) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped, mut previous) = (false, false, ' ');
    text.split(move |letter: char| {
        let splits = letter == char::from(mark) && !quoted && !escaped;
        quoted ^= quotes_count && letter == '"' && !escaped && (quoted || previous == '=');
        (escaped, previous) = (letter == '\\' && !escaped, letter);
        splits
    })
}

fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    text.replace("\\ ", " ").replace("\\,", ",").replace("\\=", "=").into()
}
