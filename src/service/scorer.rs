//! The engine with what it needs around it: its jobs go to the trainer, and its events to the
//! store and the outbox.

use serde_json::Value;

use super::board::Board;
use super::commands::{Recent, Reply, Request};
use super::keeper::Keeper;
use super::outputs::Outputs;
use super::problems::Problems;
use super::telemetry::Telemetry;
use super::training::Trainer;
use crate::engine::{Command, CommandError, Engine, Event, Name, Reading, Refusal, Time};
use crate::ingest::Rejection;
use crate::state::{Happening, Label, Record};

/// Takes readings and commands, and sees to all that follows from them.
pub struct Scorer {
    pub engine: Engine,
    pub trainer: Trainer,
    pub keeper: Keeper,
    pub board: Board,
    pub outputs: Outputs,
    pub recent: Recent,
    pub problems: Problems,
    pub telemetry: Telemetry,
    /// Assets that the engine has dropped or turned away, which the assembler should drop too.
    pub departed: Vec<Name>,
}

impl Scorer {
    /// Scores a reading. Returns false if it has to wait for its asset's model.
    pub fn handle_reading(&mut self, reading: &Reading<'_>, assured: bool) -> bool {
        let result = self.engine.handle_reading(reading);
        match &result {
            Ok(verdict) => {
                self.telemetry.readings.inc();
                if verdict.anomaly {
                    self.telemetry.anomalies.inc();
                }
                self.outputs.score(reading, verdict, assured);
            }
            Err(Refusal::AwaitingModel) => {}
            Err(Refusal::TooManyTags) => {
                self.problems.reject(Rejection::TooManyTags, reading.asset, reading.arrived);
            }
            Err(Refusal::TooManyAssets) => {
                self.problems.reject(Rejection::TooManyAssets, reading.asset, reading.arrived);
                self.departed.push(reading.asset.into());
            }
        }
        self.follow_up(Some((reading, assured)));
        !matches!(result, Err(Refusal::AwaitingModel))
    }

    /// Deals with the jobs and events of the engine's last call, which may have taken a `reading`.
    pub fn follow_up(&mut self, reading: Option<(&Reading<'_>, bool)>) {
        let Self { engine, keeper, board, outputs, telemetry, .. } = self;
        while let Some(job) = engine.poll_job() {
            self.trainer.submit(job);
        }
        while let Some(event) = engine.poll_event() {
            match event {
                Event::AnomalyFlagged(anomaly) => {
                    let (reading, assured) = reading.expect("only a reading is flagged");
                    outputs.anomaly(reading, &anomaly, assured);
                }
                Event::AlarmsChanged { state, transitions } => {
                    transitions.iter().for_each(|transition| telemetry.alarm_turned(transition));
                    board.handle_change(&state, transitions, engine, keeper, outputs);
                }
                Event::PatternAdmitted(asset, pattern) => {
                    board.handle_admitted(asset, &pattern, keeper)
                }
                Event::SettingsUnmatched(asset, names) => {
                    tracing::warn!(
                        ?asset,
                        ?names,
                        "these names in the settings match none of its tags"
                    );
                }
                Event::LearningFinished(asset) => keeper.save_soon(asset),
                Event::AssetForgotten(asset) => {
                    keeper.forget(&asset);
                    board.handle_forgotten(&asset, keeper, outputs);
                    self.departed.push(asset);
                }
                Event::OutageChanged(_) => board.notice.stale = true,
            }
        }
    }

    /// Saves a few of the assets that are due.
    pub fn save_due(&mut self) {
        for asset in self.keeper.next_due(&self.engine) {
            self.save(&asset);
        }
    }

    fn save(&mut self, asset: &Name) {
        self.keeper.save(&self.engine, asset);
        self.board.save(asset, &self.engine, &mut self.keeper);
    }

    /// Answers a message on the command topic of an asset that this instance owns.
    pub fn handle_request(&mut self, asset: &str, payload: Option<&[u8]>, now: Time) {
        let json = Request::json(payload);
        let field = |name| json.as_ref().map_or(Value::Null, |json| json[name].clone());
        let (id, command) = (field("id"), field("command"));
        let admitted = json.and_then(|json| {
            let request = Request::read(&json)?;
            let command = request.command()?;
            self.recent.admit(asset, &request, now, &mut self.keeper)?;
            Ok((command, request.by))
        });
        // These refusals stay out of the history, which a retained command would otherwise fill.
        let admitted = admitted.inspect_err(|why| self.telemetry.command_refused(asset, why));
        let result = admitted.and_then(|(command, by)| {
            Ok(self.handle_command(asset, command, by.as_deref(), now)?)
        });
        let reply = Reply {
            asset: asset.into(),
            id,
            command,
            ok: result.is_ok(),
            error: result.err().map(|refusal| refusal.to_string()),
            time: now,
            instance: self.outputs.instance().clone(),
        };
        self.outputs.reply(asset, &reply, self.keeper.writer.latest());
    }

    /// Carries out a command. Its effects, its label and its record are saved in one batch.
    pub fn handle_command(
        &mut self,
        asset: &str,
        command: Command,
        by: Option<&str>,
        now: Time,
    ) -> Result<(), CommandError> {
        let mut detail = describe(&command, by);
        let alarm = command.subject();
        let judges = matches!(command, Command::FalseAlarm(_) | Command::Confirm(..));
        let result = self.engine.handle_command(asset, command, now);
        let name = Name::from(asset);
        match &result {
            Ok(()) => self.telemetry.command_done(asset, &detail),
            Err(error) => {
                detail = format!("{detail}: {error}");
                self.telemetry.command_refused(asset, &detail);
            }
        }
        if result != Err(CommandError::UnknownAsset) {
            let event = if result.is_ok() { Happening::Command } else { Happening::Refused };
            let record = Record::new(now, Some(name.clone()), event, detail);
            self.board.record(Record { alarm, ..record }, &mut self.keeper);
        }
        self.follow_up(None);
        if result.is_ok()
            && let Some(detail) = self.engine.detail(asset, 0)
        {
            self.save(&name);
            for feedback in detail.feedback.into_iter().filter(|_| judges) {
                self.keeper.writer.stage(Label { asset: name.clone(), feedback }.change());
            }
        }
        result
    }
}

/// A command in words, for the history.
fn describe(command: &Command, by: Option<&str>) -> String {
    let argument = match command {
        Command::Shelve(duration) if !duration.is_zero() => {
            format!(" for {}", humantime_serde::re::humantime::format_duration(*duration))
        }
        Command::Confirm(_, fault) => format!(" as {fault}"),
        _ => String::new(),
    };
    let by = by.map(|by| format!(", by {by}")).unwrap_or_default();
    let subject = command.subject().map(|id| format!(" #{id}")).unwrap_or_default();
    format!("{}{subject}{argument}{by}", Request::verb(command))
}
