//! The self-contained pages that `--report` writes. Each `html` method gives a whole page.

mod evaluation;
mod replay;
mod score;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use evaluation::{Curves, EvaluationReport, Table};
pub use replay::ReplayReport;
pub use score::ScoreReport;

use super::parts;

/// Charts of one asset or table. More would make the page slow and tell no more.
const MAX_CHARTS: usize = 16;

/// A page that loads nothing and runs nothing.
fn page(kind: &str, source: &str, body: Markup) -> String {
    // A report gets passed around, and its folder is nobody else's business.
    let source = source.rsplit(std::path::is_separator).next().unwrap_or(source);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (kind) " of " (source) }
                style { (PreEscaped(super::STYLE)) }
            }
            body {
                header { span.brand { (parts::brand()) } span.quiet { (kind) " report" } }
                main { h1.name { (source) } (body) }
            }
        }
    };
    page.into_string()
}
