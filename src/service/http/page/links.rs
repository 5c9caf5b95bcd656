//! Addresses of the pages, and the links between them.

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::plot::text::{self, Clock};
use crate::plot::{alarm, parts};
use crate::state::AlarmRecord;

/// All but the marks that names and times are full of, and that mean nothing in a query.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'/');

/// A page's address with these parameters, less those that are empty.
pub fn address(page: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let pairs =
        given.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED)));
    format!("{page}?{}", pairs.collect::<Vec<_>>().join("&"))
}

pub fn asset_address(name: &str) -> String {
    address("asset", &[("name", name)])
}

pub fn alarm_address(asset: &str, id: u64) -> String {
    address("alarm", &[("asset", asset), ("id", &id.to_string())])
}

/// The address of an alarm that stays its own, although its id may be used again.
pub fn record_address(record: &AlarmRecord) -> String {
    format!("{}&raised={}", alarm_address(&record.asset, record.id), record.raised)
}

pub fn asset_link(name: &str) -> Markup {
    html! { a href=(asset_address(name)) { (parts::name(name)) } }
}

pub fn adjust_link(name: &str) -> Markup {
    html! { a #adjust href=(address("adjust", &[("name", name)])) { "Adjust" } }
}

/// An alarm in a list, leading to its page.
pub fn alarm_line(record: &AlarmRecord, clock: &Clock, with_asset: bool) -> Markup {
    let title = html! { @if with_asset { (asset_link(&record.asset)) " " } "#" (record.id) };
    let sentence = html! { a href=(record_address(record)) { (record.explanation.summary) } };
    alarm::line(record, clock, title, sentence)
}

/// Links to the neighbours of the `size` items from `offset` of the page at `address`.
pub fn pager(address: &str, offset: usize, size: usize, total: usize) -> Markup {
    let end = offset.saturating_add(size).min(total);
    html! {
        @if offset > 0 || end < total {
            p.pages.quiet {
                @if offset < end { span { (text::count(offset + 1)) " to " (text::count(end)) " of " (text::count(total)) } }
                @if offset > 0 { a href={ (address) "&offset=" (offset.min(total).saturating_sub(size)) } { "Previous" } }
                @if end < total { a href={ (address) "&offset=" (end) } { "Next" } }
            }
        }
    }
}

/// A field that narrows the page as it is typed in.
pub fn search_field(name: &str, value: &str, label: &str) -> Markup {
    html! { input #search data-filter type="search" name=(name) value=(value) placeholder=(label) aria-label=(label); }
}
