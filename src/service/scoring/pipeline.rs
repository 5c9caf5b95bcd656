//! The way of a message: decoded, assembled, scored, answered, acknowledged. It does no IO of its own.

use std::time::{Duration, Instant};

use super::scorer::Scorer;
use super::waiting::{Origin, Waiting};
use crate::config::Settings;
use crate::engine::{Reading, Time, Trained};
use crate::ingest::{Ingest, Message, Outcome, Presence, Rejection};
use crate::mqtt::{Connection, Delivery, Publication, topic};
use crate::service::Error;
use crate::service::broker::{Lag, Past};
use crate::service::commands::{Background, Changes};
use crate::service::notice::Inbox;
use crate::service::output::acks::{Acks, Receipt};
use crate::service::output::topics::Kind;
use crate::service::status::telemetry::Telemetry;
use crate::service::storage::Archivist;
use crate::state::{Change, Store, Table};

/// Keys in the store's table of single values.
const INGEST: &str = "ingest";
const FILTERS: &str = "filters";
const SESSION: &str = "session";
/// Births that keep changing are saved at no more than this many bytes a second, to spare flash.
const INGEST_BYTES_A_SECOND: f64 = 50_000.0;

/// Everything between the connection's two directions.
pub struct Pipeline {
    pub ingest: Ingest,
    pub scorer: Scorer,
    pub changes: Changes,
    pub background: Background,
    pub waiting: Waiting,
    pub acks: Acks,
    pub lag: Lag,
    /// What the store says of the broker's session.
    pub past: Past,
    /// Whether the latest message came at QoS 1, and so most likely a burst that settles next.
    pub assured: bool,
    ingest_changed: bool,
    next_ingest_save: Instant,
}

pub fn new_ingest(settings: &Settings) -> Result<Ingest, Error> {
    Ok(Ingest::new(&settings.ingest, settings.limits.engine(), &settings.output.prefix)?)
}

impl Pipeline {
    pub fn restore(
        settings: &Settings,
        store: Store,
        inbox: &Inbox,
        telemetry: &Telemetry,
    ) -> Result<Self, Error> {
        let changes = Changes::restore(settings, &store)?;
        let settings = &changes.settings();
        let mut ingest = new_ingest(settings)?;
        if let Some(saved) = store.get(Table::Service, INGEST)?
            && ingest.restore(&saved).is_err()
        {
            store.note_damage(Table::Service, INGEST, saved);
        }
        let past = Past {
            filters: store.json(Table::Service, FILTERS)?.unwrap_or_default(),
            session: store.json(Table::Service, SESSION)?.flatten(),
        };
        let scorer = Scorer::restore(settings, store, inbox, telemetry)?;
        let mut pipeline = Self {
            ingest,
            scorer,
            changes,
            background: Background::new(inbox),
            waiting: Waiting::default(),
            acks: Acks::default(),
            lag: Lag::new(),
            past,
            assured: true,
            ingest_changed: false,
            next_ingest_save: Instant::now(),
        };
        pipeline.rest_emptied(|_| true, crate::service::now());
        Ok(pipeline)
    }

    /// Whether further messages should be left with the broker for now.
    pub fn is_held_up(&self) -> bool {
        self.waiting.is_full() || self.scorer.archivist.as_ref().is_some_and(Archivist::is_behind)
    }

    pub fn handle_delivery(
        &mut self,
        delivery: &Delivery<'_>,
        receipt: Option<Receipt>,
        now: Time,
    ) {
        let prefix = self.scorer.outputs.prefix();
        if let Some(name) = Kind::Command.strip(prefix, &delivery.topic) {
            // An empty payload is how a retained command is taken back.
            if delivery.payload != Some(&[])
                && let Some(asset) = self.addressee(&topic::unescape(name), delivery.payload)
            {
                self.handle_request(&asset, delivery.payload, now);
            }
        } else if Kind::Probe.strip(prefix, &delivery.topic).is_some() {
            self.lag.handle_probe(delivery.payload.unwrap_or_default(), Instant::now());
        } else {
            self.handle_message(delivery, now);
        }
        if let Some(receipt) = receipt {
            self.acks.push(receipt);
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
        self.scorer.problems.handle_outcome(outcome, topic, payload.unwrap_or_default(), now);
    }

    /// Scores the bursts that have settled by `now`.
    pub fn settle(&mut self, now: Time) {
        if self.ingest.next_tick().is_some_and(|due| due <= now) {
            self.assemble(|ingest, mut sink| ingest.handle_tick(now, &mut sink));
        }
    }

    /// Gives `step` the assembler, and a sink that scores each reading or has it wait.
    pub fn assemble<T>(
        &mut self,
        step: impl FnOnce(&mut Ingest, &mut dyn FnMut(&Reading)) -> T,
    ) -> T {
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

    /// Scores the waiting readings of some assets, training on this thread, so that none keeps an
    /// old name.
    pub fn drain_waiting(&mut self, concerned: impl Fn(&str) -> bool) {
        while let Some(asset) = self.waiting.any_asset(&concerned) {
            self.scorer.engine.finish_training(&asset);
            self.release(&asset);
        }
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
        outputs.outbox.send(connection, &keeper.writer);
        while let Some(receipt) = self.acks.pop(outputs.outbox.settled()) {
            match receipt {
                Receipt::Packet(id) => connection.acknowledge(id),
                Receipt::Handover(publisher) => _ = publisher.send(()),
                Receipt::Void => {}
            }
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

    /// Remembers the session, so that a later run can drop the filters that it does not want, and
    /// tell if the broker has lost it.
    pub fn save_past(&mut self, past: Past) {
        if past != self.past {
            self.scorer.keeper.writer.stage(Change::json(Table::Service, FILTERS, &past.filters));
            self.scorer.keeper.writer.stage(Change::json(Table::Service, SESSION, &past.session));
            self.past = past;
        }
    }

    /// Does the chores that need no connection.
    pub fn handle_tick(&mut self, now: Time) {
        self.ingest.poll_presence(|asset, presence| {
            self.scorer.engine.handle_presence(asset, presence == Presence::Alive, now)
        });
        self.scorer.telemetry.sparkplug_lost.inc_by(self.ingest.take_newly_lost());
        self.expire_changes(now);
        self.ingest_changed |= self.scorer.handle_tick(now);
        self.scorer.departed.drain(..).for_each(|asset| self.ingest.forget(&asset));
    }
}
