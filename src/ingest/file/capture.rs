//! Captures: messages as JSON Lines, the way `mosquitto_sub -F %j` or `%J` writes them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::objects::Objects;
use super::options::FileOptions;
use super::problem::{FileError, Problem};
use super::source::{Content, Source};
use crate::engine::Time;
use crate::ingest::Message;
use crate::ingest::decode::sparkplug;
use crate::ingest::text::json::{Document, Json, Kind};
use crate::ingest::text::stamp::{self, Stamp};

/// A line of a capture that holds no message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not a captured message: {why}")]
pub struct UnreadableLine {
    /// Its number, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub why: String,
}

/// Reads a capture a message at a time.
pub struct Capture {
    path: PathBuf,
    objects: Objects,
    document: Document,
    last: Captured,
}

struct Captured {
    topic: String,
    payload: Vec<u8>,
    retain: bool,
    arrived: Time,
    options: FileOptions,
}

impl Capture {
    /// Opens the capture at `path`, or standard input for `-`.
    pub fn open(path: &Path, options: &FileOptions) -> Result<Self, FileError> {
        match Source::open(path, options).map_err(|problem| problem.of(path))?.content {
            Content::Capture(objects) => Ok(Self::new(path, objects, options)),
            Content::Table(..) => Err(Problem::Content(
                "it holds no messages: a capture has a JSON object with `topic` and `payload` on \
                 each line, as `mosquitto_sub -F %j` writes it"
                    .into(),
            )
            .of(path)),
        }
    }

    pub(super) fn new(path: &Path, objects: Objects, options: &FileOptions) -> Self {
        let last = Captured {
            topic: String::new(),
            payload: Vec::new(),
            retain: false,
            arrived: Time::default(),
            options: options.clone(),
        };
        Self { path: path.into(), objects, document: Document::default(), last }
    }

    /// The next message, or word of a line that holds none; `None` at the end.
    pub fn next_message(
        &mut self,
    ) -> Result<Option<Result<Message<'_>, UnreadableLine>>, FileError> {
        let Some(text) = self.objects.next().map_err(|problem| problem.of(&self.path))? else {
            return Ok(None);
        };
        // Checking is much quicker than mending, and nearly always enough.
        let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Into::into);
        let json = self.document.parse(&text).map_err(|why| why.to_string());
        Ok(Some(match json.and_then(|json| self.last.read(json)) {
            Ok(()) => {
                let Captured { topic, payload, retain, arrived, .. } = &self.last;
                Ok(Message { retain: *retain, ..Message::new(topic, payload, *arrived) })
            }
            Err(why) => Err(UnreadableLine { line: self.objects.line, why }),
        }))
    }
}

impl Captured {
    fn read(&mut self, line: Json<'_>) -> Result<(), String> {
        self.topic.clear();
        self.topic.push_str(&line.get("topic").and_then(Json::text).ok_or("it has no topic")?);
        self.retain = line.get("retain").is_some_and(|flag| {
            flag.source().trim_matches('"') == "1" || flag.kind() == Kind::Bool(true)
        });
        // A line with no time arrives with the one before it.
        if let Some(tst) = line.get("tst").and_then(Json::name) {
            let zone = &self.options.time_zone.clone().unwrap_or(TimeZone::UTC);
            let written = Stamp::parse(&tst, self.options.date_order);
            self.arrived = (written.map(|stamp| stamp.in_zone(zone, Some(self.arrived))))
                .or_else(|| stamp::epoch(tst.parse().ok()?))
                .ok_or_else(|| format!("its `tst` of {tst:?} is not a time in ISO 8601"))?;
        }
        self.payload.clear();
        if let Some(encoded) = line.get("payload_base64").and_then(Json::text) {
            let decoded = BASE64_STANDARD.decode_vec(encoded.as_bytes(), &mut self.payload);
            decoded.map_err(|_| "its `payload_base64` is not base64")?;
        } else if let Some(payload) = line.get("payload").filter(|json| json.source() != "null") {
            self.payload.extend(payload.text().unwrap_or(payload.source().into()).as_bytes());
            let length = line.get("payloadlen").and_then(Json::number);
            if sparkplug::strip_namespace(&self.topic).is_some()
                && length.is_some_and(|length| length != self.payload.len() as f64)
            {
                return Err("mosquitto_sub damages binary payloads: capture Sparkplug with `isowatch discover --save`".into());
            }
        }
        Ok(())
    }
}

/// Writes messages as a capture, with binary payloads in base64.
#[derive(Debug)]
pub struct CaptureWriter<W>(pub W);

impl<W: Write> CaptureWriter<W> {
    /// Writes one message's line.
    pub fn write(&mut self, message: &Message<'_>) -> io::Result<()> {
        // The topic comes before the payload, so that a file's start shows it to be a capture.
        let (key, payload) = match str::from_utf8(message.payload) {
            Ok(text) => ("payload", Value::from(text)),
            Err(_) => ("payload_base64", BASE64_STANDARD.encode(message.payload).into()),
        };
        let (tst, topic, retain) =
            (message.arrived, Value::from(message.topic), u8::from(message.retain));
        writeln!(self.0, r#"{{"tst":"{tst}","topic":{topic},"retain":{retain},"{key}":{payload}}}"#)
    }
}
