//! The buttons of an asset's page. Each is a form whose fields are those of the API's command.

use maud::{Markup, html};

use crate::engine::{Alarm, Evidence, Summary};

const SHELVING: [(&str, &str); 5] = [
    ("1h", "for an hour"),
    ("15m", "for 15 minutes"),
    ("8h", "for 8 hours"),
    ("1d", "for a day"),
    ("7d", "for a week"),
];

/// One command's form.
#[derive(Default)]
struct Form<'a> {
    command: &'a str,
    label: &'a str,
    meaning: &'a str,
    /// What to ask first, if it is hard to undo.
    question: Option<&'a str>,
    /// The alarm or known pattern that it is about.
    alarm: Option<u64>,
    field: Option<Markup>,
    disabled: bool,
}

/// The commands to the whole asset. One that does not apply keeps its place, so that no button
/// moves under the pointer.
pub fn forms(asset: &Summary) -> Markup {
    let (state, learning) = (&asset.alarms, asset.learning.is_some());
    let durations = html! {
        select name="duration" aria-label="For how long" { @for (value, words) in SHELVING { option value=(value) { (words) } } }
    };
    let forms = [
        Form {
            disabled: state.alarms.iter().all(|alarm| alarm.acknowledged),
            ..Form::new("acknowledge", "Acknowledge", "Marks the alarms as seen.")
        },
        Form {
            field: Some(durations),
            ..Form::new("shelve", "Shelve", "Keeps it quiet, as during maintenance.")
        },
        Form {
            disabled: state.shelved_until.is_none(),
            ..Form::new("unshelve", "Unshelve", "Lets its alarms through again.")
        },
        Form {
            question: Some("Take its present behaviour as healthy?"),
            disabled: learning,
            ..Form::new("accept", "Accept as normal", "Its present state becomes a known one.")
        },
        Form {
            question: Some("Drop what was learned of this asset?"),
            disabled: learning,
            ..Form::new("relearn", "Relearn", "Starts learning again, as after a rebuild.")
        },
        Form {
            question: Some("Remove this asset, and all that was learned of it?"),
            ..Form::new("forget", "Forget", "Removes it until it next sends a reading.")
        },
    ];
    html! { @for form in forms { (form.render()) } }
}

/// What can be said of one alarm. A hard limit is never a false alarm.
pub fn judgements(alarm: &Alarm) -> Markup {
    let name = html! {
        input name="fault" required maxlength="60" placeholder="the fault's name" aria-label="The fault's name";
    };
    let confirm = Form {
        alarm: Some(alarm.id),
        field: Some(name),
        ..Form::new("confirm", "Confirm", "A real fault: recognise it next time.")
    };
    let false_alarm = Form {
        alarm: Some(alarm.id),
        question: Some("Stop raising alarms for this pattern?"),
        ..Form::new("false_alarm", "False alarm", "Its pattern becomes normal.")
    };
    let is_limit = alarm.explanation.evidence.contains(&Evidence::Limit);
    html! { div.judgements { (confirm.render()) @if !is_limit { (false_alarm.render()) } } }
}

pub fn revocation(pattern: u64) -> Markup {
    let form =
        Form { alarm: Some(pattern), ..Form::new("revoke", "Revoke", "It raises alarms again.") };
    html! { div.judgements { (form.render()) } }
}

impl<'a> Form<'a> {
    fn new(command: &'a str, label: &'a str, meaning: &'a str) -> Self {
        Self { command, label, meaning, ..Self::default() }
    }

    fn render(self) -> Markup {
        let suffix = self.alarm.map(|id| format!("-{id}")).unwrap_or_default();
        html! {
            form.command id={ "do-" (self.command) (suffix) } data-alarm=[self.alarm] data-confirm=[self.question] {
                input type="hidden" name="command" value=(self.command);
                div { button disabled[self.disabled] { (self.label) } @if let Some(field) = self.field { (field) } }
                p.quiet { (self.meaning) }
            }
        }
    }
}
