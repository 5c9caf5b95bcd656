//! Influx line protocol, and the naming of a series that it shares with Telegraf's JSON.

use std::borrow::Cow;

use super::clock::Clock;
use super::context::Context;
use super::vocabulary::Role;
use crate::ingest::Rejection;
use crate::ingest::batch::NameRef;
use crate::ingest::text::number;
use crate::ingest::text::quality::{self, Quality};
use crate::ingest::text::words::among;

/// Labels that may change while the series stays the same.
const CHANGING: &[&str] = &["quality", "status", "datatype"];
/// Labels that describe a value. They tell tags apart where nothing else does, and never assets.
const DESCRIPTIVE: &[&str] = &["units", "uom", "type"];

/// A series: its labels tell the asset, and its measurement starts its tags.
pub(super) struct Series<'a> {
    pub measurement: Cow<'a, str>,
    pub labels: Vec<(Cow<'a, str>, Cow<'a, str>)>,
}

impl Series<'_> {
    /// The asset, the start of the tags, and whether the quality is good. The asset stays as it is
    /// if it `is_fixed`. `field` gives the first by name of the series' fields.
    pub fn names<'f>(
        mut self,
        context: &mut Context<'_>,
        (mut asset, mut path): (NameRef, NameRef),
        is_fixed: bool,
        field: impl FnOnce() -> Option<Cow<'f, str>>,
    ) -> (NameRef, NameRef, bool) {
        if !context.is_in_topic(&self.measurement) {
            path = context.batch.join(path, &self.measurement);
        }
        self.labels.sort();
        let (mut good, mut description) = (true, NameRef::default());
        for (key, value) in &self.labels {
            if among(key, CHANGING) {
                good &= match key.eq_ignore_ascii_case("quality") {
                    true => Quality::Classic.accepts_text(value),
                    false => !quality::condemns(value),
                };
            } else if among(key, DESCRIPTIVE) || value.starts_with("ns=") {
                // An OPC UA node is a tag of the machine, which the field usually names already.
                description = context.batch.join(description, value);
            } else if !is_fixed && (value.len() <= 2 || !context.is_in_topic(value)) {
                let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
                let part = if is_number { format!("{key}={value}").into() } else { value.clone() };
                asset = context.batch.join(asset, &part);
            }
        }
        let Context { batch, senders, .. } = context;
        if !description.is_empty() {
            let series = [batch.get(asset), batch.get(path), &field().unwrap_or_default()];
            if senders.is_another(series, batch.get(description)) {
                path = batch.join_stored(path, description);
            }
        }
        (asset, path, good)
    }
}

/// Adds the samples of `text` to the batch, if its first line is line protocol, and says whether it is.
pub(super) fn decode(text: &str, context: &mut Context<'_>) -> bool {
    let route = context.route;
    let base = (context.batch.name(&route.record.asset), context.batch.name(&route.record.tag));
    let lines = split(text, b'\n', true)
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut read, mut damaged) = (false, false);
    for line in lines {
        let Some(Line { series, fields, texts, time }) = Line::parse(line) else {
            if !read {
                return false;
            }
            damaged = true;
            continue;
        };
        read = true;
        let time = time.and_then(Clock::count).unwrap_or(context.message.arrived);
        let first = || fields.iter().map(|(key, _)| key).min().cloned();
        let (asset, path, mut good) = series.names(context, base, route.is_mapped, first);
        let Context { batch, vocabulary, .. } = context;
        for (key, text) in &texts {
            good &= match vocabulary.role(key) {
                Role::Quality(quality @ (Quality::Classic | Quality::Code)) => {
                    quality.accepts_text(text)
                }
                Role::Quality(Quality::Short | Quality::Status) => !quality::condemns(text),
                _ => true,
            };
        }
        let start = batch.entries.len();
        for &(ref key, value) in &fields {
            match vocabulary.role_of_tag(key) {
                Role::Quality(quality) if route.habits.is_code(quality, value) => {
                    good &= quality.accepts_code(value);
                }
                role if role.is_measurement(key) => {
                    let tag = batch.join(path, key);
                    batch.push(asset, tag, time, Some(value));
                }
                _ => {}
            }
        }
        if !good {
            batch.has_bad_quality = true;
            batch.entries[start..].iter_mut().for_each(|entry| entry.value = f64::NAN);
        }
    }
    // The sound lines count all the same.
    context.batch.flaw = context.batch.flaw.or(damaged.then_some(Rejection::MalformedLine));
    read
}

struct Line<'a> {
    series: Series<'a>,
    /// Those that are not text.
    fields: Vec<(Cow<'a, str>, f64)>,
    texts: Vec<(Cow<'a, str>, &'a str)>,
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
        let series = Series { measurement, labels: labels.collect::<Option<_>>()? };
        let mut line = Self { series, fields: Vec::new(), texts: Vec::new(), time };
        for field in split(fields, b',', true) {
            let (key, text) = pair(field)?;
            let value = match text {
                "t" | "T" | "true" | "True" | "TRUE" => 1.0,
                "f" | "F" | "false" | "False" | "FALSE" => 0.0,
                _ if text.len() > 1 && text.starts_with('"') && text.ends_with('"') => {
                    line.texts.push((key, &text[1..text.len() - 1]));
                    continue;
                }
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
