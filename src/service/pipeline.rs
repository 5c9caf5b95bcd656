//! The way of a message: decoded, assembled, scored, answered, acknowledged. It does no IO of its own.

use std::time::{Duration, Instant};

use super::acks::Acks;
use super::board::Board;
use super::commands::Recent;
use super::driver::Inbox;
use super::keeper::Keeper;
use super::outputs::Outputs;
use super::problems::Problems;
use super::scorer::Scorer;
use super::telemetry::Telemetry;
use super::topics::Kind;
use super::training::Trainer;
use super::waiting::{Origin, Waiting};
use super::writer::Writer;
use super::{Error, lag::Lag};
use crate::config::Settings;
use crate::engine::{Engine, Name, Reading, Time, Trained};
use crate::ingest::{Ingest, Message, Outcome, Rejection};
use crate::mqtt::{Connection, Delivery, Publication, topic};
use crate::state::{self, Change, Store, Table};

/// Keys in the store's table of single values.
const INGEST: &str = "ingest";
const FILTERS: &str = "filters";
/// Births that keep changing are saved at no more than this many bytes a second, to spare flash.
const INGEST_BYTES_A_SECOND: f64 = 50_000.0;

/// Everything between the connection's two directions.
pub struct Pipeline {
    pub ingest: Ingest,
    pub scorer: Scorer,
    pub waiting: Waiting,
    pub acks: Acks,
    pub lag: Lag,
    /// The filters that the store says the broker's session holds.
    pub filters: Vec<String>,
    /// Whether the latest message came at QoS 1, and so most likely a burst that settles next.
    pub assured: bool,
    ingest_changed: bool,
    next_ingest_save: Instant,
}

impl Pipeline {
    /// Resumes from `store`, and starts the threads that train and save.
    pub fn restore(
        settings: &Settings,
        store: Store,
        inbox: &Inbox,
        telemetry: &Telemetry,
    ) -> Result<Self, Error> {
        let limits = settings.limits.engine();
        let mut ingest = Ingest::new(&settings.ingest, limits, &settings.output.prefix)?;
        let mut engine = Engine::new(limits, settings.detection_by_asset());
        store.restore(&mut engine)?;
        if let Some(saved) = store.value(INGEST)? {
            let damaged = |cause| state::Error::Damaged(store.dir().to_owned(), format!("{cause}"));
            ingest.restore(&saved).map_err(damaged)?;
        }
        let filters = store.json(FILTERS)?;
        let instance = Name::from(settings.instance.as_deref().unwrap_or(store.instance()));
        let (state, assets) = (store.dir().display(), engine.assets().count());
        tracing::info!(%state, assets, %instance, "state opened");
        let (board, recent) = (Board::restore(&store, &engine)?, Recent::restore(&store)?);
        let writer =
            Writer::start(store, inbox.clone(), telemetry.clone()).map_err(Error::System)?;
        let mut scorer = Scorer {
            keeper: Keeper::new(writer, settings.state.save_every, &engine),
            engine,
            trainer: Trainer::start(inbox, telemetry).map_err(Error::System)?,
            board,
            outputs: Outputs::new(settings.output.clone(), instance, telemetry.clone()),
            recent,
            problems: Problems::new(telemetry.clone()),
            telemetry: telemetry.clone(),
            departed: Vec::new(),
        };
        scorer.follow_up(None);
        Ok(Self {
            ingest,
            scorer,
            waiting: Waiting::default(),
            acks: Acks::default(),
            lag: Lag::new(),
            filters,
            assured: true,
            ingest_changed: false,
            next_ingest_save: Instant::now(),
        })
    }

    pub fn handle_delivery(&mut self, delivery: &Delivery<'_>, now: Time) {
        let prefix = self.scorer.outputs.prefix();
        if let Some(name) = Kind::Command.strip(prefix, &delivery.topic) {
            let asset = topic::unescape(name);
            // An empty payload is how a retained command is taken back.
            if self.scorer.engine.contains(&asset) && delivery.payload != Some(&[]) {
                self.scorer.handle_request(&asset, delivery.payload, now);
                self.release(&asset);
            }
        } else if Kind::Probe.strip(prefix, &delivery.topic).is_some() {
            self.lag.handle_probe(delivery.payload.unwrap_or_default(), Instant::now());
        } else {
            self.handle_message(delivery, now);
        }
        if let Some(id) = delivery.id {
            self.acks.push(id);
            self.seal();
        }
    }

    fn handle_message(&mut self, delivery: &Delivery<'_>, now: Time) {
        let &Delivery { ref topic, payload, id, retain, redelivered } = delivery;
        self.scorer.telemetry.received.inc();
        self.assured = id.is_some();
        let arrived = self.acks.first_arrival(delivery, now);
        let outcome = payload.map_or(Outcome::Rejected(Rejection::TooLarge), |payload| {
            let message = Message { topic, payload, retain, redelivered, arrived };
            self.assemble(|ingest, mut sink| ingest.handle_message(&message, &mut sink))
        });
        match outcome {
            Outcome::Samples(_) => {}
            Outcome::PassedOver(reason) => self.scorer.problems.pass_over(reason, topic, now),
            Outcome::Rejected(rejection) => self.scorer.problems.reject(rejection, topic, now),
        }
    }

    /// Scores the bursts that have settled by `now`.
    pub fn settle(&mut self, now: Time) {
        if self.ingest.next_tick().is_some_and(|due| due <= now) {
            self.assemble(|ingest, mut sink| ingest.handle_tick(now, &mut sink));
        }
    }

    /// Gives `step` the assembler, and a sink that scores each reading or has it wait.
    fn assemble<T>(&mut self, step: impl FnOnce(&mut Ingest, &mut dyn FnMut(&Reading)) -> T) -> T {
        let Self { ingest, scorer, waiting, .. } = self;
        let origin = Origin { ticket: self.acks.next_ticket(), assured: self.assured };
        let result = step(ingest, &mut |reading| {
            if waiting.holds(reading.asset) || !scorer.handle_reading(reading, origin.assured) {
                waiting.push(reading, origin);
            }
        });
        scorer.departed.drain(..).for_each(|asset| ingest.forget(&asset));
        result
    }

    pub fn handle_trained(&mut self, trained: &Trained) {
        // The allocator keeps each thread's peak. With every lasting model allocated on this one,
        // the service takes a sixth less memory.
        self.scorer.engine.handle_model(trained.clone());
        self.scorer.follow_up(None);
        self.release(trained.asset());
    }

    /// Scores the readings that wait for an asset, as far as its model lets them.
    pub fn release(&mut self, asset: &str) {
        let Self { ingest, scorer, waiting, .. } = self;
        waiting.release(asset, |parked| {
            scorer.handle_reading(&parked.reading(asset), parked.origin.assured)
        });
        scorer.departed.drain(..).for_each(|asset| ingest.forget(&asset));
    }

    fn seal(&mut self) {
        self.acks.seal(self.waiting.oldest_ticket(), self.scorer.outputs.outbox.made());
    }

    /// Hands the broker the outputs and the acknowledgements that are ready.
    pub fn send(&mut self, connection: &mut Connection) {
        self.seal();
        let Scorer { engine, keeper, board, outputs, .. } = &mut self.scorer;
        while let Some(rebirth) = self.ingest.poll_rebirth() {
            let (topic, payload) = (rebirth.topic.into(), rebirth.payload.into());
            outputs
                .outbox
                .push(Publication { topic, payload, confirm: false, retain: false }, None);
        }
        board.advance(engine, keeper, outputs);
        outputs.outbox.send(connection, keeper.writer.written());
        while let Some(id) = self.acks.pop(outputs.outbox.settled()) {
            connection.acknowledge(id);
        }
    }

    /// Hands the store what has changed or is due.
    pub fn save(&mut self, now: Instant) {
        self.ingest_changed |= self.ingest.take_changed();
        if self.ingest_changed && now >= self.next_ingest_save {
            self.save_ingest();
        }
        self.scorer.save_due();
        self.scorer.keeper.writer.commit();
    }

    pub fn save_ingest(&mut self) {
        let saved = self.ingest.save();
        let pause = Duration::from_secs_f64(saved.len() as f64 / INGEST_BYTES_A_SECOND);
        (self.ingest_changed, self.next_ingest_save) = (false, Instant::now() + pause);
        self.scorer.keeper.stage(Table::Service, &INGEST.into(), Some(saved));
    }

    /// Remembers the session's filters, so that a later run can drop those that it does not want.
    pub fn save_filters(&mut self, filters: Vec<String>) {
        if filters != self.filters {
            self.scorer.keeper.writer.stage(Change::json(Table::Service, FILTERS, &filters));
            self.filters = filters;
        }
    }

    /// Does the chores that need no connection.
    pub fn handle_tick(&mut self, now: Time) {
        let Scorer { engine, keeper, recent, .. } = &mut self.scorer;
        recent.handle_tick(now, keeper);
        self.ingest_changed |= keeper.handle_tick(engine);
    }
}
