//! Carrying out operators' commands, and saying truly whether they are saved.

use serde_json::Value;

use super::commands::{Order, Refusal, Reply, Request};
use super::scorer::Scorer;
use crate::engine::{Command, CommandError, Feedback, Name, Time};
use crate::state::{Action, AlarmRecord, Happening, Label, Record};

impl Scorer {
    /// Answers a message on the command topic of an asset that this instance owns.
    pub fn handle_request(&mut self, asset: &str, payload: Option<&[u8]>, now: Time) {
        let json = Request::json(payload);
        let field = |name| json.as_ref().map_or(Value::Null, |json| json[name].clone());
        let (id, command) = (field("id"), field("command"));
        let admitted = json.and_then(|json| {
            let request = Request::read(&json)?;
            let order = request.order()?;
            self.check_saving()?;
            self.recent.admit(asset, &request, now, &mut self.keeper)?;
            Ok(order)
        });
        // These refusals stay out of the history, which a retained command would otherwise fill.
        let admitted = admitted.inspect_err(|why| self.telemetry.command_refused(asset, why));
        let result = admitted.and_then(|order| self.carry_out(asset, order, now));
        let reply = |result: &Result<(), Refusal>| Reply {
            asset: asset.into(),
            id: id.clone(),
            command: command.clone(),
            ok: result.is_ok(),
            error: result.as_ref().err().map(Refusal::to_string),
            time: now,
            instance: self.outputs.instance().clone(),
        };
        let replies = [reply(&result), reply(&result.and(Err(Refusal::Unsaved)))];
        self.outputs.reply(asset, &replies, self.keeper.writer.latest());
    }

    /// Carries out a command that needs no guard against repeats.
    pub fn handle_order(&mut self, asset: &str, order: Order, now: Time) -> Result<(), Refusal> {
        self.check_saving().inspect_err(|why| self.telemetry.command_refused(asset, why))?;
        self.carry_out(asset, order, now)
    }

    fn check_saving(&self) -> Result<(), Refusal> {
        if self.keeper.has_room_for_command() { Ok(()) } else { Err(Refusal::NotSaving) }
    }

    /// A command's effects, its label and its records are saved in one batch.
    fn carry_out(&mut self, asset: &str, order: Order, now: Time) -> Result<(), Refusal> {
        if self.resting.get(asset).is_some() {
            self.wake(asset, now);
        }
        self.resting.keep(asset);
        let result = self.command_engine(asset, &order.command, now);
        let mut detail = describe(&order);
        match &result {
            Ok(_) => self.telemetry.command_done(asset, &detail),
            Err(error) => {
                detail = format!("{detail}: {error}");
                self.telemetry.command_refused(asset, &detail);
            }
        }
        if result != Err(CommandError::UnknownAsset) {
            let event = if result.is_ok() { Happening::Command } else { Happening::Refused };
            let record = Record::new(now, Some(asset.into()), event, detail);
            let alarm = order.command.subject();
            self.board.record(Record { alarm, ..record }, &mut self.keeper);
        }
        self.follow_up(None);
        for id in result? {
            self.add_to_record(asset, id, &order, now);
        }
        if self.engine.contains(asset) {
            self.save(&Name::from(asset));
        }
        Ok(())
    }

    /// Returns the ids of the alarms that the command concerned.
    fn command_engine(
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
    fn add_to_record(&mut self, asset: &str, id: u64, order: &Order, now: Time) {
        let fault = match &order.command {
            Command::Confirm(_, fault) => Some(fault.clone()),
            _ => None,
        };
        let action = Action {
            time: now,
            by: order.by.clone(),
            command: Request::verb(&order.command).to_owned(),
            fault: fault.clone(),
            note: order.note.clone(),
        };
        let record = self.ledger.amend(asset, id, &mut self.keeper, |record| record.add(action));
        let Some(record) = record else { return };
        let change = match order.command {
            Command::Confirm(..) | Command::FalseAlarm(_) => self.label(&record, fault).change(),
            Command::Accept(_) | Command::Revoke(_) | Command::Undo(_) => {
                Label::withdrawal(asset, record.raised)
            }
            _ => return,
        };
        self.keeper.writer.stage(change);
    }

    /// The engine knows an alarm's end in the asset's own time, also while it is active.
    fn label(&self, record: &AlarmRecord, fault: Option<String>) -> Label {
        let start = record.raised;
        let known = self.engine.detail(&record.asset, 0).map(|detail| detail.feedback);
        let known = known.into_iter().flatten().find(|feedback| feedback.start == start);
        let end = known.map(|feedback| feedback.end).or(record.cleared).unwrap_or(start);
        Label { asset: record.asset.clone(), feedback: Feedback { start, end, fault } }
    }
}

/// A command in words, for the history.
fn describe(Order { command, by, note }: &Order) -> String {
    let argument = match command {
        Command::Shelve(duration) if !duration.is_zero() => {
            format!(" for {}", humantime_serde::re::humantime::format_duration(*duration))
        }
        Command::Confirm(_, fault) => format!(" as {fault}"),
        _ => String::new(),
    };
    let note = note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
    let by = by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
    let subject = command.subject().map(|id| format!(" #{id}")).unwrap_or_default();
    format!("{}{subject}{argument}{by}{note}", Request::verb(command))
}
