//! The engine's commands, and what they leave in alarms' records and labels.

use super::Order;
use crate::engine::{Command, CommandError, Feedback, Time};
use crate::service::scoring::scorer::Scorer;
use crate::state::{Action, AlarmRecord, Label};

impl Scorer {
    /// Returns the ids of the alarms that the command concerned.
    pub(super) fn command_engine(
        &mut self,
        asset: &str,
        command: &Command,
        now: Time,
    ) -> Result<Vec<u64>, CommandError> {
        let record = command.subject().and_then(|id| self.ledger.find(asset, id, &self.keeper));
        let Some(record) = record else {
            let meant = self.engine.alarms_meant(asset, command);
            return self.engine.handle_command(asset, command.clone(), now).map(|()| meant);
        };
        if *command == Command::Undo(record.id)
            && record.judgement().is_none()
            && !record.acknowledged
        {
            return Err(CommandError::NotJudged);
        }
        self.engine.recall(asset, record.alarm(), record.cleared.unwrap_or(record.raised));
        let needs_pattern = matches!(command, Command::Keep(_) | Command::Revoke(_));
        match self.engine.handle_command(asset, command.clone(), now) {
            // Its asset has been forgotten since, so only the record takes the judgement.
            Err(CommandError::UnknownAsset | CommandError::NoAlarm) if !needs_pattern => {}
            result => result?,
        }
        Ok(vec![record.id])
    }

    /// Enters an order in an alarm's record, and brings the alarm's label in line with it.
    pub(super) fn add_to_record(
        &mut self,
        asset: &str,
        id: u64,
        order: &Order,
        command: &Command,
        now: Time,
    ) {
        let fault = match command {
            Command::Confirm(_, fault) => Some(fault.clone()),
            _ => None,
        };
        let action = Action {
            time: now,
            by: order.by.clone(),
            command: order.name.clone(),
            fault: fault.clone(),
            note: order.note.clone(),
        };
        let record = self.ledger.amend(asset, id, &mut self.keeper, |record| record.add(action));
        let Some(record) = record else { return };
        let change = match command {
            Command::Confirm(..) | Command::FalseAlarm(_) => self.label(&record, fault).change(),
            Command::Accept(_) | Command::Revoke(_) | Command::Undo(_) => {
                Label::withdrawal(asset, Some(id), record.raised)
            }
            _ => return,
        };
        // Release 0.1.0 may have stored a judgement of it, without its id.
        self.keeper.writer.stage(Label::withdrawal(asset, None, record.raised));
        self.keeper.writer.stage(change);
    }

    /// The engine knows an alarm's end in the asset's own time, also while it is active.
    fn label(&self, record: &AlarmRecord, fault: Option<String>) -> Label {
        let start = record.raised;
        let known = self.engine.detail(&record.asset, 0).map(|detail| detail.feedback);
        let known = known.into_iter().flatten().rfind(|feedback| feedback.start == start);
        let end = known.map(|feedback| feedback.end).or(record.cleared).unwrap_or(start);
        Label {
            asset: record.asset.clone(),
            alarm: Some(record.id),
            feedback: Feedback { start, end, fault },
        }
    }
}
