//! The page's buttons. Each is a form whose fields are those of the API's command.
//!
//! A button that does not apply keeps its place, so that none moves under the pointer.

use maud::{Markup, html};

use crate::engine::{Evidence, Origin, Summary};
use crate::state::AlarmRecord;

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
    /// What to ask first, if it cannot be undone.
    question: Option<&'a str>,
    field: Option<Markup>,
    disabled: bool,
}

/// The commands to a whole asset.
pub fn of_asset(asset: &Summary) -> Markup {
    let (state, learning) = (&asset.alarms, asset.learning.is_some());
    let durations = html! {
        select name="duration" aria-label="For how long" { @for (value, words) in SHELVING { option value=(value) { (words) } } }
    };
    let forms = [
        Form::new("acknowledge", "Acknowledge", "Marks its active alarms as seen.")
            .unless(state.alarms.iter().all(|alarm| alarm.acknowledged)),
        Form {
            field: Some(durations),
            ..Form::new("shelve", "Shelve", "Keeps it quiet, as during maintenance.")
        },
        Form::new("unshelve", "Unshelve", "Lets its alarms through again.")
            .unless(state.shelved_until.is_none()),
        Form {
            question: Some("Take its present behaviour as healthy?"),
            ..Form::new("accept", "Accept as normal", "Its present state becomes a known one.")
                .unless(learning)
        },
        Form {
            question: Some("Drop what was learned of this asset?"),
            ..Form::new("relearn", "Relearn", "Starts learning again, as after a rebuild.")
                .unless(learning)
        },
        Form {
            question: Some("Remove this asset, and all that was learned of it?"),
            ..Form::new("forget", "Forget", "Removes it until it next sends a reading.")
        },
    ];
    html! { @for form in forms { (form.render(&state.asset, None)) } }
}

/// All that can be said of one alarm, with a note that goes with any of it.
pub fn judgements(alarm: &AlarmRecord) -> Markup {
    let name = html! {
        input name="fault" required maxlength="60" placeholder="the fault's name" aria-label="The fault's name";
    };
    let is_limit = alarm.explanation.evidence.contains(&Evidence::Limit);
    let is_false = alarm.judgement().is_some_and(|judgement| judgement.command == "false_alarm");
    let forms = [
        Form::new("acknowledge", "Acknowledge", "It has been seen.").unless(alarm.acknowledged),
        Form {
            field: Some(name),
            ..Form::new("confirm", "Confirm", "A real fault: recognise it next time.")
        },
        Form::new("false_alarm", "False alarm", "Its pattern becomes normal.")
            .unless(is_limit || is_false),
        Form::new("keep", "Keep as normal", "It was rightly taken as normal.")
            .unless(!awaits_keeping(alarm)),
        Form::new("revoke", "Revoke", "It was not, and raises alarms again.")
            .unless(alarm.admitted.is_none()),
        Form::new("note", "Add the note", "Says nothing else of it."),
        undo(alarm),
    ];
    html! {
        textarea #note name="note" rows="2" maxlength="300" placeholder="A note: what was found" aria-label="A note" {}
        @for form in forms { (form.render(&alarm.asset, Some(alarm.id))) }
    }
}

/// The buttons beside an alarm in the inbox.
pub fn review(alarm: &AlarmRecord) -> Markup {
    let forms = if alarm.is_reviewed() {
        vec![Form { meaning: "", ..undo(alarm) }]
    } else if awaits_keeping(alarm) {
        vec![Form::new("keep", "Keep as normal", ""), Form::new("revoke", "Revoke", "")]
    } else {
        vec![Form::new("acknowledge", "Acknowledge", "")]
    };
    html! { div.buttons { @for form in forms { (form.render(&alarm.asset, Some(alarm.id))) } } }
}

/// A button that presses every Acknowledge in its list or group.
pub fn for_all(label: &str) -> Markup {
    html! { button data-for-all="acknowledge" { (label) } }
}

pub fn revocation(asset: &str, pattern: u64) -> Markup {
    html! { div.buttons { (Form::new("revoke", "Revoke", "").render(asset, Some(pattern))) } }
}

fn awaits_keeping(alarm: &AlarmRecord) -> bool {
    alarm.admitted.is_some_and(|origin| origin != Origin::Person) && alarm.judgement().is_none()
}

fn undo(alarm: &AlarmRecord) -> Form<'static> {
    let is_untouched = !alarm.acknowledged && alarm.judgement().is_none();
    Form::new("undo", "Undo", "Takes back what was said of it.").unless(is_untouched)
}

impl<'a> Form<'a> {
    fn new(command: &'a str, label: &'a str, meaning: &'a str) -> Self {
        Self { command, label, meaning, ..Self::default() }
    }

    fn unless(self, disabled: bool) -> Self {
        Self { disabled, ..self }
    }

    fn render(self, asset: &str, alarm: Option<u64>) -> Markup {
        html! {
            form.command data-command=(self.command) data-confirm=[self.question] {
                input type="hidden" name="command" value=(self.command);
                input type="hidden" name="asset" value=(asset);
                @if let Some(id) = alarm { input type="hidden" name="alarm" value=(id); }
                div { button disabled[self.disabled] { (self.label) } @if let Some(field) = self.field { (field) } }
                @if !self.meaning.is_empty() { p.quiet { (self.meaning) } }
            }
        }
    }
}
