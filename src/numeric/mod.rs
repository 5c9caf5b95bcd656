//! The arithmetic that the engine and the workbench share.
//!
//! Sums are taken in a fixed order, so that the width of a CPU's vectors changes no result.

mod cholesky;
mod products;
mod summary;
mod vectors;

pub use cholesky::{Cholesky, Lanes};
pub use products::{Bundle, Panel, WIDTH, dot};
pub use summary::{Welford, mean, median, normal, quantile, ranked, select, sorted};
pub use vectors::vectorised;
