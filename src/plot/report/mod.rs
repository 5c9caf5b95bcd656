//! The self-contained pages that `--report` writes. Each `html` method gives a whole page.

mod evaluation;
mod replay;
mod score;

use maud::{Markup, PreEscaped, html};

pub use evaluation::{Advice, Curves, EvaluationReport, Table};
pub use replay::ReplayReport;
pub use score::ScoreReport;

use super::parts;

/// Charts of one asset or table. More would make the page slow and tell no more.
const MAX_CHARTS: usize = 16;

/// A page that loads nothing and runs nothing.
fn page(kind: &str, source: &str, body: Markup) -> String {
    // A report gets passed around, and its folder is nobody else's business.
    let source = source.rsplit(std::path::is_separator).next().unwrap_or(source);
    let head = html! {
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        style { (PreEscaped(super::STYLE)) }
    };
    let body = html! {
        header { span.brand { (parts::brand()) } span.quiet { (kind) " report" } }
        main { h1.name { (source) } (body) }
    };
    parts::document(&format!("{kind} of {source}"), head, body)
}
