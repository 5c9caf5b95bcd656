//! The table of assets, and what concerns many of them at once.

mod apart;
mod health;
mod newcomers;
mod operate;
mod room;
mod seat;

use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use self::apart::Share;
use self::newcomers::Newcomers;
use self::seat::{Memory, Seat};
use super::asset::{Asset, Outbox};
use super::input::silence::{Presence, SHORTEST};
use super::saved;
use super::{
    Detail, Detection, Event, Expectation, Job, Limits, Name, Outage, Reading, Refusal,
    RestoreError, Summary, Time, Trained, Verdict,
};

/// This many assets that fall silent together are one outage.
const OUTAGE: usize = 10;
/// When the table or the memory is full, an asset that never finished learning makes room after this many
/// seconds of quiet. Assets with a model never do.
const ABANDONED: f64 = 3_600.0;

type SettingsByAsset = Box<dyn Fn(&str) -> Arc<Detection> + Send>;

/// Every asset, with its learning and its alarms.
///
/// ```
/// use isowatch::engine::{Engine, Limits, Reading, Tags, Time};
///
/// let mut engine = Engine::new(Limits::default(), |_| Default::default());
/// let tags: Tags = ["temperature".into(), "vibration".into()].into();
/// let mut send = |second: i64, values: [f64; 2]| {
///     let time = Time::from_micros(second * 1_000_000);
///     engine.handle_reading_inline(&Reading::new("pump", time, &tags, &values)).unwrap()
/// };
/// for second in 0..600 {
///     send(second, [60.0 + (second as f64).sin(), 2.5 + (second as f64 * 1.7).cos()]);
/// }
/// let verdict = send(600, [60.0, 40.0]);
/// assert!(verdict.alarm);
/// assert_eq!(verdict.cause.as_deref(), Some("vibration"));
/// ```
pub struct Engine {
    limits: Limits,
    settings: SettingsByAsset,
    assets: IndexMap<Name, Seat, foldhash::fast::RandomState>,
    memory: Memory,
    newcomers: Newcomers,
    outage: Outage,
    out: Outbox,
}

impl Engine {
    /// An engine that asks `settings` once for each asset, by name.
    pub fn new(limits: Limits, settings: impl Fn(&str) -> Arc<Detection> + Send + 'static) -> Self {
        Self {
            limits,
            settings: Box::new(settings),
            assets: IndexMap::default(),
            memory: Memory::new(u64::MAX),
            newcomers: Newcomers::default(),
            outage: Outage::default(),
            out: Outbox::default(),
        }
    }

    /// Gives it a budget of memory for its assets. Each is booked at its full size when it first
    /// appears, although it takes most of that only when its warm-up ends.
    pub fn with_memory(self, bytes: u64) -> Self {
        Self { memory: self.memory.with_budget(bytes), ..self }
    }

    /// Scores a reading, then learns from it. Poll for events and jobs afterwards.
    pub fn handle_reading(&mut self, reading: &Reading<'_>) -> Result<Verdict, Refusal> {
        let tags = reading.tags.len().min(self.limits.tags);
        if let Some(seat) = self.assets.get_mut(reading.asset) {
            self.memory.widen(seat, tags)?;
            seat.heard = reading.arrived;
            return seat.handle_reading(reading, self.limits.tags, &mut self.out);
        }
        self.admit(reading, tags)?;
        let mut asset = self.create(reading.asset);
        let verdict = asset.handle_reading(reading, self.limits.tags, &mut self.out)?;
        self.insert(asset, tags, reading.arrived);
        Ok(verdict)
    }

    /// Fills `into` with what was expected of each value of the reading that was just scored.
    pub fn expectations(&self, reading: &Reading<'_>, into: &mut Vec<Expectation>) {
        into.clear();
        into.resize(reading.tags.len(), Expectation::NONE);
        if let Some(asset) = self.assets.get(reading.asset) {
            asset.fill_expectations(into);
        }
    }

    fn insert(&mut self, asset: Box<Asset>, tags: usize, heard: Time) {
        let seat = self.memory.book(asset, tags, heard);
        if let Some(replaced) = self.assets.insert(seat.name.clone(), seat) {
            self.memory.free(&replaced);
        }
    }

    fn create(&self, name: &str) -> Box<Asset> {
        Box::new(Asset::new(name.into(), (self.settings)(name)))
    }

    /// Like [`Self::handle_reading`], but runs any training on this thread, so that no reading waits.
    pub fn handle_reading_inline(&mut self, reading: &Reading<'_>) -> Result<Verdict, Refusal> {
        self.run_jobs();
        let verdict = self.handle_reading(reading);
        self.run_jobs();
        verdict
    }

    fn run_jobs(&mut self) {
        while let Some(job) = self.poll_job() {
            self.handle_model(job.run());
        }
    }

    /// Takes a finished job.
    pub fn handle_model(&mut self, trained: Trained) {
        if let Some(asset) = self.assets.get_mut(trained.asset()) {
            asset.handle_model(trained, &mut self.out);
        }
    }

    /// Ends shelving. Call it in place of [`Self::handle_tick`] while readings cannot arrive.
    pub fn handle_deaf_tick(&mut self, now: Time) {
        self.assets.values_mut().for_each(|asset| asset.finish_tick(now, &mut self.out));
    }

    /// Looks for silent assets and ends shelving. Call it about once a second, and only while
    /// readings can arrive without delay.
    pub fn handle_tick(&mut self, now: Time) {
        self.look_for_silence(now);
        self.handle_deaf_tick(now);
        if self.is_crowded() {
            self.assets.retain(|name, asset| {
                let quiet = now.seconds_since(asset.silence.quiet_since());
                let overdue =
                    asset.silence.presence != Presence::Sending || asset.patience().is_infinite();
                let abandoned = asset.is_learning() && overdue && quiet > ABANDONED;
                if abandoned {
                    self.memory.free(asset);
                    self.out.events.push_back(Event::AssetForgotten(name.clone()));
                }
                !abandoned
            });
        }
        let in_outage = || {
            self.assets
                .values()
                .filter(|asset| asset.silence.presence == Presence::InOutage)
                .map(|asset| &asset.name)
        };
        if !in_outage().eq(&self.outage.assets) {
            self.outage = Outage { time: now, assets: in_outage().cloned().collect() };
            self.out.events.push_back(Event::OutageChanged(self.outage.clone()));
        }
    }

    fn look_for_silence(&mut self, now: Time) {
        let quiet = |asset: &Asset| now.seconds_since(asset.silence.quiet_since());
        // Once an outage has stopped changing, those left in it may be too few to be one.
        let settled = now.seconds_since(self.outage.time);
        let due = |asset: &Asset| match asset.silence.presence {
            Presence::Sending => quiet(asset) > asset.patience(),
            Presence::InOutage => self.outage.assets.len() < OUTAGE && settled > asset.patience(),
            Presence::Silent | Presence::Excused => false,
        };
        if !self.assets.values().any(|asset| due(asset)) {
            return;
        }
        // Assets have rhythms of their own, so those that stopped together come due one by one.
        let overdue = self.assets.values().filter(|asset| quiet(asset) > 0.5 * asset.patience());
        let mut stopped: Vec<_> = overdue.map(|asset| quiet(asset)).collect();
        stopped.sort_by(f64::total_cmp);
        for asset in self.assets.values_mut().filter(|asset| due(asset)) {
            let (quiet, slack) = (quiet(asset), SHORTEST.max(0.5 * asset.patience()));
            let [from, to] = [quiet - slack, quiet + slack]
                .map(|bound| stopped.partition_point(|&other| other < bound));
            if to - from >= OUTAGE {
                asset.silence.presence = Presence::InOutage;
            } else {
                asset.fall_silent(now);
            }
        }
    }

    /// Starts every asset's silence afresh: readings could not arrive until `now`.
    pub fn handle_reconnect(&mut self, now: Time) {
        self.assets.values_mut().for_each(|asset| asset.silence.listen_from(now));
    }

    /// Takes word that an asset's sender is alive, so that its quiet until `now` is no silence, or
    /// that it has gone, so that it is silent within seconds.
    pub fn handle_presence(&mut self, asset: &str, is_alive: bool, now: Time) {
        if let Some(asset) = self.assets.get_mut(asset) {
            asset.silence.hear_of(is_alive, now);
        }
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.out.events.pop_front()
    }

    /// The next training job.
    pub fn poll_job(&mut self) -> Option<Job> {
        self.out.jobs.pop_front()
    }

    /// The assets' names, in order of first appearance.
    pub fn assets(&self) -> impl DoubleEndedIterator<Item = &Name> {
        self.assets.keys()
    }

    /// Whether there is an asset of this name.
    pub fn contains(&self, asset: &str) -> bool {
        self.assets.contains_key(asset)
    }

    /// Every asset at a glance.
    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        self.assets.values().map(|asset| asset.summary())
    }

    /// One asset at a glance, without its [`Summary::model`], which takes most of the time.
    pub fn outline(&self, asset: &str) -> Option<Summary> {
        Some(self.assets.get(asset)?.outline())
    }

    /// One asset at a glance.
    pub fn summary(&self, asset: &str) -> Option<Summary> {
        Some(self.assets.get(asset)?.summary())
    }

    /// One asset with its last `readings` readings, of the 128 to 512 that its window holds.
    pub fn detail(&self, asset: &str, readings: usize) -> Option<Detail> {
        Some(self.assets.get(asset)?.detail(readings))
    }

    /// The current outage.
    pub fn outage(&self) -> Outage {
        self.outage.clone()
    }

    /// All of an asset as versioned bytes. A job that is out is asked for again on restoring, with
    /// the same result.
    pub fn save(&self, asset: &str) -> Option<Vec<u8>> {
        Some(saved::save(self.assets.get(asset)?))
    }

    /// Only an asset's alarms, as a few versioned bytes.
    pub fn save_alarms(&self, asset: &str) -> Option<Vec<u8>> {
        Some(saved::save_alarms(self.assets.get(asset)?))
    }

    /// Brings an asset back from the latest of each kind of saved bytes; either may be absent.
    /// Poll for jobs afterwards.
    pub fn restore(
        &mut self,
        asset: &str,
        saved: Option<&[u8]>,
        alarms: Option<&[u8]>,
    ) -> Result<(), RestoreError> {
        let mut asset = self.create(asset);
        saved::restore(&mut asset, saved, alarms, &mut self.out)?;
        let (tags, heard) = (asset.tags.all.len(), asset.silence.quiet_since());
        self.insert(asset, tags, heard);
        Ok(())
    }
}
