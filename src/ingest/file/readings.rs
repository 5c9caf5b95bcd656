//! A file as a stream of readings.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use csv::ByteRecord;

use super::layout::{Layout, Purpose};
use super::records::Records;
use super::source::{self, Bytes, Content, Source};
use super::survey::Survey;
use super::{Capture, FileError, FileOptions, Problem, Report, cell, long, wide};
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

/// A table's rows, and how to read them.
pub(super) struct Rows {
    pub records: Records<Bytes>,
    pub layout: Layout,
    pub options: FileOptions,
    /// Whether its times run backwards.
    pub newest_first: bool,
    /// The asset of rows that name none.
    asset: String,
}

impl Rows {
    pub fn new(path: &Path, survey: Survey, layout: Layout, options: &FileOptions) -> Self {
        let mut reader = layout.time.clone();
        let times: Vec<_> =
            survey.sample.iter().filter_map(|row| reader.as_mut()?.read(row)).collect();
        let steps = |way| times.windows(2).filter(|pair| pair[1].cmp(&pair[0]) == way).count();
        Self {
            newest_first: steps(std::cmp::Ordering::Less) > 9 * steps(std::cmp::Ordering::Greater),
            records: Records::new(survey.data, survey.dialect, survey.first_line),
            layout,
            options: options.clone(),
            asset: options.asset.clone().unwrap_or_else(|| source::stem(path)),
        }
    }

    #[inline]
    pub fn asset_of<'a>(&'a self, cells: &'a ByteRecord) -> Cow<'a, str> {
        let named = self.layout.asset.and_then(|at| cells.get(at)).map(cell::name);
        named.filter(|name| !name.is_empty()).unwrap_or(Cow::Borrowed(&self.asset))
    }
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
                Content::Table(bytes, delimiter) => {
                    let survey = Survey::take(bytes, delimiter, options)?;
                    let layout =
                        Layout::new(&survey, options, Purpose::Stream(&settings.text_tags))?;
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
            Kind::Table(rows) => match rows.layout.long.clone() {
                Some(columns) => long::for_each(*rows, &columns, &self.settings, self.limits, sink),
                None => wide::for_each(*rows, sink),
            },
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

/// Why a stream stopped early.
pub(super) enum Halt<E> {
    File(Problem),
    Sink(E),
}

impl<E, P: Into<Problem>> From<P> for Halt<E> {
    fn from(problem: P) -> Self {
        Self::File(problem.into())
    }
}

/// Lets a sink that can fail take readings from an assembler, which expects none to.
pub(super) struct Relay<F, E> {
    sink: F,
    failure: Option<E>,
}

impl<F: FnMut(&Reading<'_>, Option<bool>) -> Result<(), E>, E> Relay<F, E> {
    pub fn new(sink: F) -> Self {
        Self { sink, failure: None }
    }

    pub fn give(&mut self, reading: &Reading<'_>, label: Option<bool>) {
        if self.failure.is_none() {
            self.failure = (self.sink)(reading, label).err();
        }
    }

    pub fn check(&mut self) -> Result<(), Halt<E>> {
        self.failure.take().map_or(Ok(()), |error| Err(Halt::Sink(error)))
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
