//! The buttons of an asset's page. Each is a form whose fields are those of the API's command.

use maud::{Markup, html};

use crate::engine::Summary;

const SHELVING: [(&str, &str); 5] = [
    ("1h", "for an hour"),
    ("15m", "for 15 minutes"),
    ("8h", "for 8 hours"),
    ("1d", "for a day"),
    ("7d", "for a week"),
];

/// The commands that apply to the asset now. `has_alarmed` is whether there is an alarm to judge.
pub fn forms(asset: &Summary, has_alarmed: bool) -> Markup {
    let state = &asset.alarms;
    let none = || html! {};
    html! {
        @if state.alarms.iter().any(|alarm| !alarm.acknowledged) {
            (form("acknowledge", "Acknowledge", "Marks the alarms as seen.", None, none()))
        }
        @if state.shelved_until.is_some() {
            (form("unshelve", "Unshelve", "Lets its alarms through again.", None, none()))
        } @else {
            (form("shelve", "Shelve", "Keeps it quiet, as during maintenance.", None, html! {
                select name="duration" aria-label="For how long" { @for (value, words) in SHELVING { option value=(value) { (words) } } }
            }))
        }
        @if has_alarmed {
            (form("confirm", "Confirm", "The latest alarm was a real fault: recognise it next time.", None, html! {
                input name="fault" required maxlength="60" placeholder="the fault's name" aria-label="The fault's name";
            }))
            (form("false_alarm", "False alarm", "The latest alarm's pattern becomes normal.", Some("Stop raising alarms for this pattern?"), none()))
        }
        @if asset.learning.is_none() {
            (form("accept", "Accept as normal", "Its present behaviour becomes the baseline.", Some("Take its present behaviour as healthy?"), none()))
            (form("relearn", "Relearn", "Starts learning again, as after a repair.", Some("Drop what was learned of this asset?"), none()))
        }
        (form("forget", "Forget", "Removes it until it next sends a reading.", Some("Remove this asset, and all that was learned of it?"), none()))
    }
}

/// A command that cannot be undone asks its `question` first.
fn form(
    command: &str,
    label: &str,
    meaning: &str,
    question: Option<&str>,
    field: Markup,
) -> Markup {
    html! {
        form.command id=(format!("do-{command}")) data-confirm=[question] {
            input type="hidden" name="command" value=(command);
            div { button { (label) } (field) }
            p.quiet { (meaning) }
        }
    }
}
