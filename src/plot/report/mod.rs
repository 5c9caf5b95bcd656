//! The self-contained pages that `--report` writes. Each `html` method gives a whole page.

mod evaluation;
pub(crate) mod replay;
mod score;
pub(crate) mod week;

use maud::{Markup, PreEscaped, html};

pub use evaluation::{Advice, Curves, EvaluationReport, Table};
pub use score::ScoreReport;

use super::text::{self, Clock};
use super::{alarm, health, parts};
use crate::health::Siblings;
use crate::state::AlarmRecord;

/// Charts of one asset or table. More would make the page slow and tell no more.
const MAX_CHARTS: usize = 16;

/// Alarms in one list: some 500 printed pages.
const MAX_ALARMS: usize = 5_000;

/// What a report may load, which is nothing.
pub(crate) const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// A page that loads nothing and runs nothing.
fn page(kind: &str, source: &str, body: Markup) -> String {
    // A report gets passed around, and its folder is nobody else's business.
    let source = source.rsplit(std::path::is_separator).next().unwrap_or(source);
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
        style { (PreEscaped(super::STYLE)) }
    };
    let body = html! {
        header { span.brand { (parts::brand()) } span.quiet { (kind) " report" } }
        main { h1.name { (source) } (body) }
    };
    parts::document(&format!("{kind} of {source}"), head, body)
}

fn alarm_list(alarms: &[&AlarmRecord], clock: &Clock) -> Markup {
    html! {
        @if alarms.is_empty() { p.quiet { "None." } }
        @for alarm in alarms.iter().take(MAX_ALARMS) { (alarm::named_line(alarm, clock)) }
        @if alarms.len() > MAX_ALARMS { p { (text::counted(alarms.len() - MAX_ALARMS, "further alarm")) " are left out." } }
    }
}

/// The assets that stand apart from their siblings, if any were compared.
fn siblings(siblings: &Siblings) -> Markup {
    let apart = siblings.apart();
    let (charted, others) = apart.split_at(apart.len().min(MAX_CHARTS));
    html! {
        @if siblings.compared() > 0 {
            section.card #siblings {
                h2 { "Machines that stand apart from their siblings" }
                p.quiet { (health::compared(siblings)) }
                @for (asset, kin) in charted { (health::standouts(kin, &parts::name(asset))) }
                @for (asset, kin) in others {
                    p { b { (parts::name(asset)) } ". " (health::standout_sentence(&kin.standouts[0], kin.siblings)) }
                }
            }
        }
    }
}
