//! The table of compressed blocks.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::tier::Tier;
use super::{Frame, codec};
use crate::engine::{Name, Time};
use crate::state::seal::{self, Heading};

/// A block of this many rows compresses about as well as any, and is never rewritten to grow.
const GROWN_ROWS: usize = 1_024;
/// Nor is one of this many values, which bounds the memory that a wide asset's takes.
const GROWN_VALUES: usize = 100_000;

/// A block of at least so many rows also holds its outline: a summary in this many equal steps,
/// which is all that a chart of months needs of it.
const OUTLINED_ROWS: usize = 1_024;
pub const OUTLINE_STEPS: i64 = 12;

/// How finely to read a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Rows,
    /// Its outline, if it has one.
    Outline,
}

/// The bytes of a block's outline, which may be none, and of its rows.
fn encode(frame: &Frame, [first, last]: [i64; 2]) -> Vec<u8> {
    let outline = (frame.len() >= OUTLINED_ROWS).then(|| {
        codec::encode(&frame.clone().coarsened(first, (last - first) / OUTLINE_STEPS + 1))
    });
    let mut bytes = postcard::to_stdvec(&outline).expect("bytes are plain data");
    bytes.extend(codec::encode(frame));
    bytes
}

fn decode(bytes: &[u8], grain: Grain, wanted: &mut dyn FnMut(&Name) -> bool) -> Option<Frame> {
    let (outline, rows): (Option<&[u8]>, _) = postcard::take_from_bytes(bytes).ok()?;
    codec::decode(outline.filter(|_| grain == Grain::Outline).unwrap_or(rows), wanted)
}

/// Reads a block of `asset`, with only the tags that are `wanted`; `None` if it is damaged.
pub fn read(
    connection: &Connection,
    id: i64,
    asset: &str,
    grain: Grain,
    wanted: &mut dyn FnMut(&Name) -> bool,
) -> Result<Option<Frame>> {
    let mut select = connection.prepare_cached("SELECT sealed FROM blocks WHERE id = ?")?;
    let mut rows = select.query([id])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let block = row.get_ref(0)?.as_blob().ok().and_then(seal::unseal);
    let block = block.filter(|(heading, _)| heading.key == asset);
    Ok(block.and_then(|(_, bytes)| decode(bytes, grain, wanted)))
}

/// Stores a block as its heading describes it, and returns its size.
fn insert(
    connection: &Connection,
    heading: &Heading<'_>,
    rows: usize,
    block: &[u8],
) -> Result<u64> {
    let sealed = seal::seal(heading, block);
    let ([first, last], bytes) = (heading.span.unwrap_or_default(), sealed.len() as i64);
    let mut insert =
        connection.prepare_cached("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let (asset, tier, rows) = (heading.key, heading.kind, rows as i64);
    insert.execute(params![asset, tier, first, last, rows, bytes, heading.written, sealed])?;
    Ok(sealed.len() as u64)
}

/// Stores a value that was found loose in a damaged file, if it is a block and no later one has
/// taken its place.
pub fn adopt(connection: &Connection, heading: &Heading<'_>, value: &[u8]) -> Result<()> {
    let Some([first, last]) = heading.span else { return Ok(()) };
    let mut later = connection.prepare_cached(
        "SELECT 1 FROM blocks WHERE asset = ? AND first <= ? AND last >= ? AND written >= ?",
    )?;
    if !later.exists(params![heading.key, first, last, heading.written])?
        && let Some(frame) = decode(value, Grain::Rows, &mut |_| false)
    {
        insert(connection, heading, frame.len(), value)?;
    }
    Ok(())
}

/// The writer's view of the blocks.
#[derive(Default)]
pub struct Blocks {
    /// The size of each tier.
    bytes: [u64; Tier::ALL.len()],
    /// How many times damage was found. A damaged block or piece is dropped.
    pub damaged: u64,
}

impl Blocks {
    pub fn survey(&mut self, connection: &Connection) -> Result<()> {
        let mut select = connection.prepare("SELECT total(bytes) FROM blocks WHERE tier = ?")?;
        for tier in Tier::ALL {
            let bytes: f64 = select.query_row([tier as u8], |row| row.get(0))?;
            self.bytes[tier as usize] = bytes as u64;
        }
        Ok(())
    }

    /// The tier that is furthest past its share, unless all are empty.
    pub fn fullest(&self, connection: &Connection) -> Result<Option<Tier>> {
        let mut tiers = Tier::ALL;
        tiers.sort_by_key(|&tier| std::cmp::Reverse(self.bytes[tier as usize] / tier.share()));
        for tier in tiers {
            if Self::oldest(connection, tier)?.is_some() {
                return Ok(Some(tier));
            }
        }
        Ok(None)
    }

    /// The id of a tier's oldest block, and when that was written.
    pub fn oldest(connection: &Connection, tier: Tier) -> Result<Option<(i64, Time)>> {
        let select = "SELECT id, written FROM blocks WHERE tier = ? ORDER BY id LIMIT 1";
        let oldest = connection.prepare_cached(select)?.query_row([tier as u8], |row| {
            Ok((row.get(0)?, Time::from_micros(row.get(1).unwrap_or_default())))
        });
        Ok(oldest.optional()?)
    }

    /// Deletes a block, and returns its asset and its rows. A damaged one has none.
    pub fn take(&mut self, connection: &Connection, tier: Tier, id: i64) -> Result<(Name, Frame)> {
        let mut select =
            connection.prepare_cached("SELECT asset, bytes FROM blocks WHERE id = ?")?;
        // A damaged size must not keep the block from being taken.
        let (asset, bytes): (Name, u32) =
            select.query_row([id], |row| Ok((row.get(0)?, row.get(1).unwrap_or_default())))?;
        let frame = read(connection, id, &asset, Grain::Rows, &mut |_| true)?;
        connection.prepare_cached("DELETE FROM blocks WHERE id = ?")?.execute([id])?;
        self.bytes[tier as usize] = self.bytes[tier as usize].saturating_sub(bytes.into());
        self.damaged += u64::from(frame.is_none());
        Ok((asset, frame.unwrap_or_default()))
    }

    /// Adds rows to a tier. They take in the asset's newest blocks there while those are small, and
    /// not much larger than they are, so a row is rewritten only a few times as its block grows.
    pub fn add(
        &mut self,
        connection: &Connection,
        (asset, tier): (&str, Tier),
        frame: Frame,
        now: Time,
    ) -> Result<()> {
        let at_step = |frame: Frame| match tier.step() {
            Some(step) => frame.ordered().coarsened(0, step),
            None => frame.ordered(),
        };
        let mut frame = at_step(frame);
        if frame.is_empty() {
            return Ok(());
        }
        let grown = GROWN_ROWS.min(GROWN_VALUES / frame.series.len().max(1));
        while let Some((id, rows)) = newest(connection, asset, tier)?
            && rows < grown
            && rows <= 2 * frame.len()
        {
            let (_, mut earlier) = self.take(connection, tier, id)?;
            earlier.append(frame);
            frame = earlier;
        }
        let frame = at_step(frame);
        let span = [frame.times[0].micros(), frame.times[frame.len() - 1].micros()];
        let (kind, written) = (tier as u8, now.micros());
        let heading = Heading { kind, key: asset, span: Some(span), written, ..Heading::default() };
        self.bytes[tier as usize] +=
            insert(connection, &heading, frame.len(), &encode(&frame, span))?;
        Ok(())
    }
}

/// The id and the number of rows of an asset's newest block in a tier.
fn newest(connection: &Connection, asset: &str, tier: Tier) -> Result<Option<(i64, usize)>> {
    let mut select = connection.prepare_cached(
        "SELECT id, length FROM blocks WHERE asset = ? AND tier = ? ORDER BY id DESC LIMIT 1",
    )?;
    let newest = select.query_row(params![asset, tier as u8], |row| {
        Ok((row.get(0)?, row.get::<_, u32>(1).unwrap_or(u32::MAX) as usize))
    });
    Ok(newest.optional()?)
}
