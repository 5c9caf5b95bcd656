//! The engine with what it needs around it: its jobs go to the trainer, its readings to the
//! archive, and its events to the store and the outbox.

use super::training::Trainer;
use crate::config::Settings;
use crate::engine::{Engine, Event, Expectation, Name, Reading, Refusal, Time, Verdict};
use crate::ingest::Rejection;
use crate::service::commands::Recent;
use crate::service::notice::Inbox;
use crate::service::notifier::Notifier;
use crate::service::output::board::Board;
use crate::service::output::outputs::Outputs;
use crate::service::status::cautions::About;
use crate::service::status::problems::Problems;
use crate::service::status::telemetry::Telemetry;
use crate::service::storage::{Archivist, Keeper, Ledger, Resting, Writer};
use crate::service::{Error, broker, now};
use crate::state::{self, Store};

/// Takes readings and commands, and sees to all that follows from them.
pub struct Scorer {
    pub engine: Engine,
    pub trainer: Trainer,
    pub keeper: Keeper,
    /// `None` if the archive is off, and once the service has stopped.
    pub archivist: Option<Archivist>,
    pub ledger: Ledger,
    pub resting: Resting,
    pub board: Board,
    pub notifier: Notifier,
    pub outputs: Outputs,
    pub recent: Recent,
    pub problems: Problems,
    pub telemetry: Telemetry,
    /// Assets that the engine has dropped or turned away, which the assembler should drop too.
    pub departed: Vec<Name>,
    /// What was expected of the latest reading.
    expected: Vec<Expectation>,
}

impl Scorer {
    /// Resumes from `store`, and starts the threads that train, save and archive.
    pub fn restore(
        settings: &Settings,
        store: Store,
        inbox: &Inbox,
        telemetry: &Telemetry,
    ) -> Result<Self, Error> {
        if let Some(kept) = store.salvaged() {
            let outcome =
                format!("what can be read is salvaged, and the file is kept as {}", kept.display());
            telemetry.damaged(&"the store's file", &outcome);
        }
        let routes = crate::notify::open(settings).map_err(|e| Error::Notify(e.to_string()))?;
        let mut engine = settings.engine();
        let left_out = store.restore(&mut engine)?;
        let instance = Name::from(settings.instance.as_deref().unwrap_or(store.instance()));
        let (dir, assets) = (store.dir().to_owned(), engine.assets().count());
        tracing::info!(state = %dir.display(), assets, %instance, "state opened");

        let resting = Resting::restore(&store, &settings.limits)?;
        let board = Board::restore(&store, &engine, |asset| resting.get(asset).is_some())?;
        let (recent, damage) = (Recent::restore(&store)?, store.take_damage());
        let reader = state::Reader::open(&dir)?;
        reader.carry_over(damage);
        let writer = Writer::start(store, inbox, telemetry.clone()).map_err(Error::System)?;
        let mut keeper = Keeper::new(writer, reader, settings.state.save_every, &engine);
        let is_resting = |asset: &str| {
            resting.get(asset).is_some()
                || left_out.binary_search_by_key(&asset, |(name, _)| name).is_ok()
        };
        let ledger = Ledger::restore(&engine, is_resting, &mut keeper, now())?;
        let notifier = Notifier::restore(
            routes,
            instance.clone(),
            &engine,
            is_resting,
            &mut keeper,
            telemetry,
        )?;
        let archivist = settings
            .archive
            .enabled
            .then(|| Archivist::start(dir, settings.archive.clone(), inbox, telemetry.clone()));
        let origin = broker::sweep::origin(settings);
        let mut scorer = Self {
            engine,
            trainer: Trainer::start(inbox, telemetry).map_err(Error::System)?,
            keeper,
            archivist: archivist.transpose().map_err(Error::System)?,
            ledger,
            resting,
            board,
            notifier,
            outputs: Outputs::new(settings.output.clone(), instance, origin, telemetry.clone()),
            recent,
            problems: Problems::new(telemetry.clone()),
            telemetry: telemetry.clone(),
            departed: Vec::new(),
            expected: Vec::new(),
        };
        if !left_out.is_empty() {
            scorer.caution_of_memory(&format!("{} stored assets are left out", left_out.len()));
        }
        for (asset, rest) in left_out {
            scorer.rest(asset, rest, "there was no room for it at the start");
        }
        scorer.set_damage_aside(now());
        scorer.follow_up(None);
        Ok(scorer)
    }

    /// Scores a reading. Returns false if it has to wait for its asset's model.
    pub fn handle_reading(&mut self, reading: &Reading<'_>, assured: bool) -> bool {
        let awake = self.wake_if_room(reading.asset, reading.arrived);
        let is_new = !self.engine.contains(reading.asset);
        match awake.and_then(|()| self.engine.handle_reading(reading)) {
            Ok(verdict) => {
                if is_new {
                    let last = self.ledger.last_id(reading.asset, &self.keeper);
                    self.engine.continue_alarms(reading.asset, last);
                }
                self.handle_verdict(reading, &verdict, assured);
            }
            Err(Refusal::AwaitingModel) => return false,
            Err(Refusal::TooManyTags) => {
                self.problems.reject(Rejection::TooManyTags, reading.asset, reading.arrived);
            }
            Err(Refusal::TooManyAssets) => {
                self.problems.reject(Rejection::TooManyAssets, reading.asset, reading.arrived);
                self.departed.push(reading.asset.into());
            }
            Err(Refusal::NoMemory) => {
                if self.problems.reject_for_memory(reading.asset, reading.arrived) {
                    self.caution_of_memory("new assets are refused");
                }
                self.departed.push(reading.asset.into());
            }
        }
        true
    }

    fn handle_verdict(&mut self, reading: &Reading<'_>, verdict: &Verdict, assured: bool) {
        self.telemetry.readings.inc();
        if verdict.anomaly {
            self.telemetry.anomalies.inc();
        }
        self.outputs.score(reading, verdict, assured);
        self.follow_up(Some((reading, assured)));
        let is_alarmed = verdict.priority.is_some();
        if is_alarmed || self.archivist.is_some() {
            self.engine.expectations(reading, &mut self.expected);
        }
        if let Some(archivist) = &mut self.archivist {
            archivist.push(reading, verdict, &self.expected);
        }
        if is_alarmed {
            self.ledger.handle_reading(reading, &self.expected);
        }
    }

    fn caution_of_memory(&self, outcome: &str) {
        let budget = bytesize::ByteSize(self.engine.memory().1).display().si();
        let cure = "give the service more memory, raise `limits.memory`, or narrow its topics";
        let detail = format!("the {budget} of memory for assets is booked, so {outcome}: {cure}");
        self.telemetry.cautions.raise(About::Memory, detail);
    }

    /// Deals with the jobs and events of the engine's last call, which may have taken a `reading`.
    pub fn follow_up(&mut self, reading: Option<(&Reading<'_>, bool)>) {
        let Self { engine, keeper, ledger, board, outputs, telemetry, .. } = self;
        while let Some(job) = engine.poll_job() {
            self.trainer.submit(job);
        }
        while let Some(event) = engine.poll_event() {
            self.notifier.handle_event(&event, keeper);
            match event {
                Event::AnomalyFlagged(anomaly) => {
                    let (reading, assured) = reading.expect("only a reading is flagged");
                    outputs.anomaly(reading, &anomaly, assured);
                }
                Event::AlarmsChanged { state, transitions } => {
                    transitions.iter().for_each(|transition| telemetry.alarm_turned(transition));
                    ledger.handle_change(&state, &transitions, keeper);
                    board.handle_change(&state, transitions, engine, keeper, outputs);
                }
                Event::PatternAdmitted(asset, pattern) => {
                    ledger.amend(&asset, pattern.id, keeper, |record| {
                        record.admitted = Some(pattern.origin);
                    });
                    board.handle_admitted(asset, &pattern, keeper)
                }
                Event::PatternWithdrawn(asset, id) => {
                    ledger.amend(&asset, id, keeper, |record| record.admitted = None);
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
                    ledger.handle_forgotten(&asset, now(), keeper);
                    board.withdraw(&asset, keeper, outputs);
                    self.departed.push(asset);
                }
                Event::OutageChanged(_) => board.notice.stale = true,
            }
        }
    }

    /// Does the chores that need no connection. Returns whether a round of saves has ended.
    pub fn handle_tick(&mut self, now: Time) -> bool {
        self.let_rest(now);
        self.set_damage_aside(now);
        let Self { engine, keeper, outputs, telemetry, .. } = self;
        self.recent.handle_tick(now, keeper);
        self.ledger.handle_tick(keeper);
        self.archivist.iter_mut().for_each(Archivist::handle_tick);
        self.board.clear_strays(|asset| engine.contains(asset), keeper, outputs);
        let (booked, budget) = engine.memory();
        telemetry.memory_booked.set(booked as f64);
        telemetry.memory_budget.set(budget as f64);
        telemetry.assets_resting.set(self.resting.count() as i64);
        keeper.handle_tick(engine)
    }

    /// Saves a few of the assets that are due.
    pub fn save_due(&mut self) {
        for asset in self.keeper.next_due(&self.engine) {
            self.save(&asset);
        }
    }

    pub fn save(&mut self, asset: &Name) {
        self.keeper.save(&self.engine, asset);
        self.board.save(asset, &self.engine, &mut self.keeper);
    }
}
