//! Carrying out an order, entering it in the history, and saying truly whether it is saved.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::tz::TimeZone;
use serde_json::Value;
use tokio::sync::oneshot;

use super::task::{Address, Task};
use super::{Done, Order, Refusal, Reply, Request, inapplicable};
use crate::config::Adjustment;
use crate::engine::{Command, CommandError, Name, Time};
use crate::service::driver::Answer;
use crate::service::notice::{Inbox, Notice};
use crate::service::now;
use crate::service::scoring::pipeline::Pipeline;
use crate::state::{Happening, Record};

/// The most previews and warm starts under way at once. Each has a thread.
const MOST_WORK: usize = 4;

/// Who waits for the answer.
pub enum Asker {
    /// A client of the broker, which knows its reply by the request's id and command.
    Broker {
        id: Value,
        command: Value,
    },
    Caller(oneshot::Sender<Result<Done, Refusal>>),
}

/// What an order has done.
#[derive(Default)]
pub(super) struct Effect {
    pub done: Done,
    /// The engine's command, and the ids of the alarms that it concerned.
    pub judged: Option<(Command, Vec<u64>)>,
    /// The asset's name, if that is another now.
    pub renamed: Option<Name>,
}

impl Effect {
    pub fn told(result: String) -> Self {
        Self { done: Done { result: Some(result), ..Done::default() }, ..Self::default() }
    }
}

/// The slow part of an order, which runs beside the scoring, and gives the part that does not.
pub(super) type Work = Box<dyn FnOnce() -> Result<Finish, Refusal> + Send>;
pub(super) type Finish = Box<dyn FnOnce(&mut Pipeline) -> Result<Effect, Refusal> + Send>;

enum Progress {
    Done(Effect),
    Slow(Work),
}

/// The slow work that is under way, and where it reports.
pub struct Background {
    inbox: Inbox,
    running: usize,
}

impl Background {
    pub fn new(inbox: &Inbox) -> Self {
        Self { inbox: inbox.clone(), running: 0 }
    }
}

impl Pipeline {
    /// Answers a message on a command topic.
    pub fn handle_request(&mut self, asset: &str, payload: Option<&[u8]>, now: Time) {
        let json = Request::json(payload);
        let field = |name| json.as_ref().map_or(Value::Null, |json| json[name].clone());
        let asker = Asker::Broker { id: field("id"), command: field("command") };
        let admitted = json.and_then(Request::read).and_then(|request| {
            self.check_saving(&request.order)?;
            self.scorer.recent.admit(asset, &request, now, &mut self.scorer.keeper)?;
            Ok(request.order)
        });
        match admitted {
            Ok(order) => self.handle_order(asset, order, asker, now),
            Err(refusal) => self.turn_away(asset, refusal, asker),
        };
    }

    /// Carries out an order that needs no guard against repeats. All that it changes, and its
    /// line in the history, are saved in one batch.
    pub fn handle_order(
        &mut self,
        asset: &str,
        order: Order,
        asker: Asker,
        now: Time,
    ) -> Option<Answer> {
        if let Err(refusal) = self.check_saving(&order) {
            return self.turn_away(asset, refusal, asker);
        }
        let work = match self.begin(asset, &order, now) {
            Ok(Progress::Slow(work)) => work,
            Ok(Progress::Done(effect)) => return self.conclude(asset, &order, Ok(effect), asker),
            Err(refusal) => return self.conclude(asset, &order, Err(refusal), asker),
        };
        let (asset, inbox) = (asset.to_owned(), self.background.inbox.clone());
        self.background.running += 1;
        tokio::task::spawn_blocking(move || {
            let failed = |_| Err(inapplicable("it failed unexpectedly"));
            let finish = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed);
            let call = move |pipeline: &mut Pipeline| {
                pipeline.background.running -= 1;
                let result = finish.and_then(|finish| finish(pipeline));
                pipeline.conclude(&asset, &order, result, asker)
            };
            let _ = inbox.send(Notice::Worked(Box::new(call)));
        });
        None
    }

    fn check_saving(&self, order: &Order) -> Result<(), Refusal> {
        let is_safe = order.is_preview() || self.scorer.keeper.has_room_for_command();
        if is_safe { Ok(()) } else { Err(Refusal::NotSaving) }
    }

    fn begin(&mut self, asset: &str, order: &Order, now: Time) -> Result<Progress, Refusal> {
        let zone = self.scorer.engine.settings_of(asset).time_zone.clone().unwrap_or(TimeZone::UTC);
        let address = Address { asset, is_group: self.is_group(asset), zone: &zone, now };
        let task = Task::of(order.verb.clone(), &address)?;
        // An alarm's record and a live change outlast their asset.
        let outlasts = matches!(task, Task::Remove(_)) || order.alarm().is_some();
        self.summon(&address, &task, outlasts)?;
        let members = self.members(asset);
        if members.is_empty() && !outlasts {
            return Err(CommandError::UnknownAsset.into());
        }
        if matches!(task, Task::Command(Command::Shelve(time)) if time.is_zero()) {
            self.end_maintenance(&Adjustment::blank(asset, address.is_group), now);
        }
        let effect = match task {
            Task::Command(command) if address.is_group => {
                for member in &members {
                    self.scorer.engine.handle_command(member, command.clone(), now)?;
                }
                Effect::told(format!("Assets: {}.", members.len()))
            }
            Task::Command(command) => {
                let alarms = self.scorer.command_engine(asset, &command, now)?;
                Effect { judged: Some((command, alarms)), ..Effect::default() }
            }
            Task::Adjust { adjustment, replace } => self.adjust(adjustment, replace, order, now)?,
            Task::Remove(number) => self.remove_change(asset, number, now)?,
            _ if self.background.running >= MOST_WORK => {
                return Err(inapplicable("too many previews and warm starts are under way"));
            }
            Task::Preview(adjustment) => return self.preview(adjustment).map(Progress::Slow),
            Task::WarmStart(source) => {
                return self.warm_start(asset, source, &zone).map(Progress::Slow);
            }
        };
        Ok(Progress::Done(effect))
    }

    fn conclude(
        &mut self,
        asset: &str,
        order: &Order,
        result: Result<Effect, Refusal>,
        asker: Asker,
    ) -> Option<Answer> {
        if order.is_preview() {
            return self.answer(asset, result.map(|effect| effect.done), asker);
        }
        let renamed = result.as_ref().ok().and_then(|effect| effect.renamed.clone());
        let (name, now) = (renamed.unwrap_or_else(|| asset.into()), now());
        self.record(&name, order, &result, now);
        self.scorer.follow_up(None);
        if let Ok(effect) = &result {
            if let Some((command, alarms)) = &effect.judged {
                alarms
                    .iter()
                    .for_each(|&id| self.scorer.add_to_record(asset, id, order, command, now));
            }
            if self.scorer.engine.contains(&name) {
                self.scorer.save(&name);
            }
        }
        self.release(&name);
        self.rest_if_emptied(&name, now);
        self.answer(asset, result.map(|effect| effect.done), asker)
    }

    fn record(&mut self, asset: &Name, order: &Order, result: &Result<Effect, Refusal>, now: Time) {
        let (event, outcome) = match result {
            Ok(effect) => (Happening::Command, effect.done.result.clone()),
            Err(refusal) => (Happening::Refused, Some(refusal.to_string())),
        };
        let mut detail =
            format!("{order}{}", outcome.map(|it| format!(": {it}")).unwrap_or_default());
        match result {
            Ok(_) => self.scorer.telemetry.command_done(asset, &detail),
            Err(_) => self.scorer.telemetry.command_refused(asset, &detail),
        }
        if matches!(result, Err(Refusal::Engine(CommandError::UnknownAsset))) {
            return;
        }
        let is_group = self.is_group(asset);
        if is_group {
            detail = format!("{asset}: {detail}");
        }
        let record = Record::new(now, (!is_group).then(|| asset.clone()), event, detail);
        self.scorer
            .board
            .record(Record { alarm: order.alarm(), ..record }, &mut self.scorer.keeper);
    }

    /// These refusals stay out of the history, which a retained command would otherwise fill.
    fn turn_away(&mut self, asset: &str, refusal: Refusal, asker: Asker) -> Option<Answer> {
        self.scorer.telemetry.command_refused(asset, &refusal);
        self.answer(asset, Err(refusal), asker)
    }

    /// Has the asker told, once the batch that is being staged is written or has failed.
    fn answer(
        &mut self,
        asset: &str,
        result: Result<Done, Refusal>,
        asker: Asker,
    ) -> Option<Answer> {
        let unsaved = match &result {
            Ok(done) if done.preview.is_none() => Err(Refusal::Unsaved),
            _ => result.clone(),
        };
        let (id, command) = match asker {
            Asker::Caller(sender) => {
                return Some(Box::new(|saved| {
                    _ = sender.send(if saved { result } else { unsaved })
                }));
            }
            Asker::Broker { id, command } => (id, command),
        };
        let (outputs, time) = (&mut self.scorer.outputs, now());
        let replies = [result, unsaved].map(|result| Reply {
            asset: asset.into(),
            id: id.clone(),
            command: command.clone(),
            ok: result.is_ok(),
            error: result.as_ref().err().map(Refusal::to_string),
            done: result.unwrap_or_default(),
            time,
            instance: outputs.instance().clone(),
        });
        outputs.reply(asset, &replies, self.scorer.keeper.writer.latest());
        None
    }
}
