//! Reading any range of the archive, also while the service writes to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use indexmap::IndexSet;
use rusqlite::{Connection, params};

use super::blocks::{self, Grain, OUTLINE_STEPS};
use super::renamed::Era;
use super::{DATABASE, Frame, Piece, SCHEMA, journal};
use crate::engine::{Name, Time};
use crate::state::{self, Error, Table, database};

/// A range of more rows than this is summarised from its blocks' outlines, where they are fine enough.
const EXACT_ROWS: usize = 20_000;

/// Which of an asset's rows to read.
#[derive(Debug, Clone, Default)]
pub struct Range {
    /// The asset.
    pub asset: String,
    /// The first time, or else the beginning.
    pub from: Option<Time>,
    /// The last time, or else the end.
    pub to: Option<Time>,
    /// The tags to read; all if it is empty.
    pub tags: Vec<String>,
}

impl Range {
    /// All tags of an asset, from the first of these times to the last.
    pub fn of(asset: &str, [from, to]: [Time; 2]) -> Self {
        Self { asset: asset.to_owned(), from: Some(from), to: Some(to), tags: Vec::new() }
    }

    fn span(&self) -> [i64; 2] {
        [self.from.map_or(i64::MIN, Time::micros), self.to.map_or(i64::MAX, Time::micros)]
    }

    fn wants(&self, tag: &str) -> bool {
        self.tags.is_empty() || self.tags.iter().any(|wanted| wanted == tag)
    }
}

/// A block, or a stretch of the journal, that has rows in a range.
struct Part {
    span: [i64; 2],
    rows: usize,
    grain: Grain,
    source: Source,
    era: Rc<Era>,
}

enum Source {
    Block(i64),
    Piece(Piece),
}

/// The archive as it was when this was opened. Drop it soon: meanwhile the writer's log grows.
pub struct Reader {
    dir: PathBuf,
    connection: Connection,
    unwritten: Vec<Piece>,
    /// It knows the names that assets and tags have had.
    store: Option<state::Reader>,
}

impl Reader {
    /// Opens the archive in the state folder `dir`. One that is not there reads as empty.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(DATABASE);
        let connection =
            if path.exists() { database::open_to_read(&path) } else { database::temporary(SCHEMA) };
        let connection = connection.map_err(|e| Error::of(dir, e))?;
        connection.execute_batch("BEGIN").map_err(|e| Error::of(dir, e))?;
        let store = path.exists().then(|| state::Reader::open(dir).ok()).flatten();
        Ok(Self { dir: dir.to_owned(), connection, unwritten: Vec::new(), store })
    }

    /// Also reads these pieces, which may not have been written yet.
    pub fn with_unwritten(self, unwritten: Vec<Piece>) -> Self {
        Self { unwritten, ..self }
    }

    /// Writes the archive in `dir`, if there is one, as it is at this instant into the folder `to`.
    pub fn copy(dir: &Path, to: &Path) -> Result<(), Error> {
        let path = dir.join(DATABASE);
        if !path.exists() {
            return Ok(());
        }
        let copied = database::open_to_read(&path)
            .and_then(|connection| database::copy(&connection, &to.join(DATABASE)));
        copied.map_err(|e| Error::of(dir, e))
    }

    /// The names of the assets that it has readings of, in order.
    pub fn assets(&self) -> Result<Vec<Name>, Error> {
        let select = "SELECT asset FROM blocks UNION SELECT asset FROM layouts";
        let names: Result<BTreeSet<Name>, _> = self
            .connection
            .prepare(select)
            .and_then(|mut select| select.query_map([], |row| row.get(0))?.collect());
        let mut names = names.map_err(|e| Error::of(&self.dir, e))?;
        names.extend(self.store.iter().flat_map(|store| store.keys(Table::Lineages)).flatten());
        Ok(names.into_iter().collect())
    }

    /// The tags that may have values in a range, in the order in which they first came.
    pub fn tags(&self, range: &Range) -> Result<Vec<Name>, Error> {
        let mut tags = IndexSet::new();
        let mut note = |tag: &Name| {
            tags.extend(range.wants(tag).then(|| tag.clone()));
            false
        };
        for part in self.parts(range)? {
            self.read(&Part { grain: Grain::Outline, ..part }, range, &mut note)?;
        }
        Ok(tags.into_iter().collect())
    }

    /// The first and last time that it has of an asset.
    pub(super) fn ends(&self, asset: &str) -> Result<Option<[Time; 2]>, Error> {
        let parts = self.parts(&Range { asset: asset.to_owned(), ..Range::default() })?;
        let last = parts.iter().map(|part| part.span[1]).max();
        Ok(last.map(|last| [parts[0].span[0], last].map(Time::from_micros)))
    }

    /// Gives `each` every row of a range in the order of time, some thousands at a time.
    pub fn for_each<E: From<Error>>(
        &self,
        range: &Range,
        each: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        self.merge(&self.parts(range)?, range, &|tag| range.wants(tag), each)
    }

    /// A range as one frame. If it has more than `points` rows, they are summarised in that many
    /// equal steps of time. Of very many rows, some may count toward the step before their own.
    pub fn frame(&self, range: &Range, points: usize) -> Result<Frame, Error> {
        self.summarise(range, points, &|tag| range.wants(tag))
    }

    /// Like [`frame`](Self::frame), with no tags.
    pub fn times(&self, range: &Range, points: usize) -> Result<Frame, Error> {
        self.summarise(range, points, &|_| false)
    }

    fn summarise(
        &self,
        range: &Range,
        points: usize,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Frame, Error> {
        let (mut parts, [from, to]) = (self.parts(range)?, range.span());
        let first = parts.iter().map(|part| part.span[0]).min().unwrap_or_default().max(from);
        let last = parts.iter().map(|part| part.span[1]).max().unwrap_or_default().min(to);
        let step = last.saturating_sub(first).max(0) / points.max(1) as i64 + 1;
        let is_long = parts.iter().map(|part| part.rows).sum::<usize>() > EXACT_ROWS.max(points);
        for part in parts.iter_mut().filter(|_| is_long) {
            let [begins, ends] = part.span;
            if from <= begins && ends <= to && (ends - begins) / OUTLINE_STEPS <= step / 2 {
                part.grain = Grain::Outline;
            }
        }
        let (mut all, mut rows) = (Frame::default(), 0);
        self.merge(&parts, range, wanted, |frame| {
            rows += frame.len();
            all.append(if rows > points { frame.coarsened(first, step) } else { frame });
            Ok::<_, Error>(())
        })?;
        Ok(if rows > points { all.coarsened(first, step) } else { all })
    }

    /// Parts overlap where readings came late, so rows are held until no later part can precede them.
    fn merge<E: From<Error>>(
        &self,
        parts: &[Part],
        range: &Range,
        wanted: &dyn Fn(&str) -> bool,
        mut each: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut held = Frame::default();
        for (at, part) in parts.iter().enumerate() {
            held.append(self.read(part, range, &mut |tag| wanted(tag))?);
            let next = parts.get(at + 1).map_or(i64::MAX, |next| next.span[0]);
            let (ready, rest) = held.partition(|time| time < next);
            held = rest;
            if !ready.is_empty() {
                each(ready.ordered())?;
            }
        }
        Ok(())
    }

    /// The parts of a range under all of its asset's names, by their first time.
    fn parts(&self, range: &Range) -> Result<Vec<Part>, Error> {
        let find = |era: Rc<Era>| -> Result<Vec<Part>> {
            let [from, to] = era.span;
            let mut select = self.connection.prepare_cached(
                "SELECT id, first, last, length FROM blocks
                 WHERE asset = ? AND last >= ? AND first <= ? ORDER BY id",
            )?;
            let blocks = select.query_map(params![era.asset, from, to], |row| {
                Ok(Part {
                    span: [row.get(1)?, row.get(2)?],
                    rows: row.get::<_, u32>(3).unwrap_or_default() as usize,
                    grain: Grain::Rows,
                    source: Source::Block(row.get(0)?),
                    era: era.clone(),
                })
            })?;
            let mut parts = blocks.collect::<Result<Vec<_>, _>>()?;
            let mut add = |piece: &Piece| {
                let times = piece.frame(&mut |_| false).times;
                if let (Some(first), Some(last)) = (times.iter().min(), times.iter().max())
                    && first.micros() <= to
                    && last.micros() >= from
                {
                    let span = [first.micros(), last.micros()];
                    let (source, era) = (Source::Piece(piece.clone()), era.clone());
                    parts.push(Part { span, rows: times.len(), grain: Grain::Rows, source, era });
                }
                Ok(())
            };
            for layout in journal::layouts_of(&self.connection, &era.asset)? {
                if journal::read(&self.connection, layout, &mut add)? > 0 {
                    warn_of_damage(range);
                }
            }
            if *era.asset == *range.asset {
                self.unwritten.iter().try_for_each(add)?;
            }
            Ok(parts)
        };
        let mut parts = Vec::new();
        for era in Era::all(self.store.as_ref(), &range.asset, range.span()) {
            parts.extend(find(era.into()).map_err(|e| Error::of(&self.dir, e))?);
        }
        parts.sort_by_key(|part| part.span[0]);
        Ok(parts)
    }

    fn read(
        &self,
        part: &Part,
        range: &Range,
        wanted: &mut dyn FnMut(&Name) -> bool,
    ) -> Result<Frame, Error> {
        let era = &part.era;
        let needed = &mut |tag: &Name| era.is_renamed(tag) || wanted(tag);
        let frame = match &part.source {
            Source::Piece(piece) => Some(piece.frame(needed)),
            Source::Block(id) => {
                match blocks::read(&self.connection, *id, &era.asset, part.grain, needed) {
                    Err(error) if database::is_damage(&error) => None,
                    frame => frame.map_err(|e| Error::of(&self.dir, e))?,
                }
            }
        };
        if frame.is_none() {
            warn_of_damage(range);
        }
        let [from, to] = era.span;
        let mut frame = frame.unwrap_or_default().partition(|time| (from..=to).contains(&time)).0;
        era.rename(&mut frame, wanted);
        Ok(frame)
    }
}

fn warn_of_damage(range: &Range) {
    tracing::warn!(asset = ?range.asset, "a stretch of the archive is damaged, and left out");
}
