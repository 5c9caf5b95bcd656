//! Charts and the parts of pages that the live page and the reports share.
//!
//! Everything is built with `maud`, which escapes what it is given, so names stay text.

pub(crate) mod alarm;
mod axis;
mod chart;
pub(crate) mod health;
pub(crate) mod parts;
pub mod report;
mod sheet;
pub(crate) mod text;
mod timeline;
mod trace;

pub(crate) use sheet::Sheet;
use timeline::Timeline;
pub use trace::Trace;

/// The style sheet of every page.
pub(crate) const STYLE: &str = include_str!("style.css");
