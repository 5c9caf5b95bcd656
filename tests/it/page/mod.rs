//! The live page and the reports, in real browsers.

mod adjust;
mod morning;
mod operator;
mod reports;

const MARKUP: &str = "<img src=x onerror=\"document.title='ran'\">'&amp;</svg>";

/// Widths of a screen.
const DESK: u32 = 1_280;
const PHONE: u32 = 360;
