//! A file as a stream of readings.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::capture::Capture;
use super::layout::Shape;
use super::options::FileOptions;
use super::plan::{self, Purpose};
use super::problem::{FileError, Problem};
use super::report::Report;
use super::rows::Rows;
use super::sink::{Halt, Relay};
use super::source::{Content, Source};
use super::survey::Survey;
use super::{long, moments, renamed, wide};
use crate::engine::{Limits, Name, Reading};
use crate::ingest::{Ingest, Outcome, Settings};

/// A table or a capture as a stream of readings, in constant memory.
pub struct Readings {
    path: PathBuf,
    kind: Kind,
    label: Option<Name>,
    settings: Settings,
    limits: Limits,
    own_prefix: String,
    progress: Option<(u64, Arc<AtomicU64>)>,
}

pub(super) enum Kind {
    Table(Box<Rows>),
    Capture(Box<Capture>),
}

impl Readings {
    /// Opens the file at `path`, or standard input for `-`. `settings` apply to a capture, and
    /// say how long a burst of a long table's samples may last.
    pub fn open(
        path: &Path,
        options: &FileOptions,
        settings: &Settings,
        limits: Limits,
    ) -> Result<Self, FileError> {
        let open = || {
            let Source { content, progress } = Source::open(path, options)?;
            let kind = match content {
                Content::Capture(objects) => {
                    Kind::Capture(Capture::new(path, objects, options).into())
                }
                Content::Table(text) => {
                    let survey = Survey::take(text, options)?;
                    let layout =
                        plan::layout(&survey, options, Purpose::Stream(&settings.text_tags))?;
                    Kind::Table(Rows::new(path, survey, layout, options).into())
                }
            };
            Ok(Self { progress, ..Self::new(path, kind, settings, limits) })
        };
        open().map_err(|problem: Problem| problem.of(path))
    }

    pub(super) fn new(path: &Path, kind: Kind, settings: &Settings, limits: Limits) -> Self {
        let label = match &kind {
            Kind::Table(rows) => rows.layout.labels.first().map(|field| field.name.as_str().into()),
            Kind::Capture(_) => None,
        };
        let (settings, own_prefix) = (settings.clone(), "isowatch".into());
        Self { path: path.into(), kind, label, settings, limits, own_prefix, progress: None }
    }

    /// Passes over a capture's messages under this prefix, in place of `isowatch`.
    pub fn with_own_prefix(self, prefix: &str) -> Self {
        Self { own_prefix: prefix.into(), ..self }
    }

    /// The name of the column of labels, if there is one.
    pub fn label(&self) -> Option<&Name> {
        self.label.as_ref()
    }

    /// The file's size in bytes and a counter of those read so far, for a progress bar.
    pub fn progress(&self) -> Option<(u64, Arc<AtomicU64>)> {
        self.progress.clone()
    }

    /// Gives `sink` each reading in turn, with its label if it has one. Tags are sorted by name.
    pub fn for_each<E: From<FileError>>(
        self,
        sink: impl FnMut(&Reading<'_>, Option<bool>) -> Result<(), E>,
    ) -> Result<Report, E> {
        let done = match self.kind {
            Kind::Table(rows) => {
                let read = |sink: &mut renamed::Sink<'_, E>| match rows.layout.shape {
                    Shape::Wide => wide::for_each(*rows, sink),
                    _ => {
                        moments::for_each(long::samples(*rows)?, &self.settings, self.limits, sink)
                    }
                };
                renamed::for_each(read, &self.settings, self.limits, sink)
            }
            Kind::Capture(capture) => {
                match Ingest::new(&self.settings, self.limits, &self.own_prefix) {
                    Ok(ingest) => of_capture(*capture, ingest, sink),
                    Err(invalid) => Err(Problem::Content(invalid.to_string()).into()),
                }
            }
        };
        done.map_err(|halt| match halt {
            Halt::File(problem) => problem.of(&self.path).into(),
            Halt::Sink(error) => error,
        })
    }
}

fn of_capture<E>(
    mut capture: Capture,
    mut ingest: Ingest,
    sink: impl FnMut(&Reading<'_>, Option<bool>) -> Result<(), E>,
) -> Result<Report, Halt<E>> {
    let (mut relay, mut report) = (Relay::new(sink), Report::default());
    let (mut used, mut passed_over) = (0_u64, 0_u64);
    while let Some(line) = capture.next_message().map_err(|error| error.problem)? {
        let give = &mut |reading: &Reading<'_>| relay.give(reading, None);
        match line {
            Ok(message) => {
                ingest.handle_tick(message.arrived, give);
                match ingest.handle_message(&message, give) {
                    Outcome::Samples(_) => used += 1,
                    Outcome::PassedOver(_) => passed_over += 1,
                    Outcome::Rejected(why) => {
                        report.flaw("Rejected messages", || {
                            format!("one on {}: {why}", message.topic)
                        });
                    }
                }
            }
            Err(unreadable) => report.flaw("Unreadable lines", || unreadable.to_string()),
        }
        relay.check()?;
    }
    ingest.flush(&mut |reading| relay.give(reading, None));
    relay.check()?;
    report.notes.push(format!(
        "Messages with samples: {used}; passed over: {passed_over} (`isowatch decode` shows each)"
    ));
    Ok(report)
}
