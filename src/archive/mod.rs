//! The archive: every asset's readings, at less and less detail as they age, within a disk budget.
//!
//! ```text
//! readings ── Batch ── journal ── blocks:  readings ── 5 minutes ── hours ── days ── dropped
//!                                              └─ around alarms ─┘
//! ```
//!
//! A [`Batch`] is appended to the `journal` as it is, which takes few writes. Now and then the
//! journal is packed into compressed blocks, each of one asset. A block that is old, or the oldest
//! when room is short, is summarised into the next `tier`. So each reading is in exactly one place,
//! and a [`Reader`] gathers a range from wherever its parts are. Late readings need no special care.

mod batch;
mod blocks;
mod codec;
mod extent;
mod frame;
mod journal;
mod numbers;
mod reader;
mod renamed;
mod tier;
mod writer;

pub use batch::{Batch, Piece};
pub use frame::{Frame, Series};
pub use reader::{Range, Reader};
pub use writer::Archive;

const DATABASE: &str = "archive.sqlite";

/// `layouts` and `journal` are the journal's. The columns of `blocks` before `sealed` repeat what
/// that holds, and its indexes cover them, so that choosing blocks reads none.
const SCHEMA: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    CREATE TABLE layouts (id INTEGER PRIMARY KEY, asset, batch, sealed);
    CREATE INDEX layouts_by_asset ON layouts (asset);
    CREATE TABLE journal (id INTEGER PRIMARY KEY, sealed);
    CREATE TABLE blocks (id INTEGER PRIMARY KEY, asset, tier, first, last, length, bytes, written, sealed);
    CREATE INDEX blocks_by_asset ON blocks (asset, tier, id, first, last, length);
    CREATE INDEX blocks_by_age ON blocks (tier, id, bytes, written)";
