//! Notifications in the service. What a route is to be told is stored in the same batch as its
//! cause, and sent on a thread of that route's own.

mod line;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use self::line::{Line, Meters};
use super::now;
use super::status::cautions::About;
use super::status::telemetry::Telemetry;
use super::storage::Keeper;
use crate::engine::{AlarmState, Engine, Event, Name, Outage, Time};
use crate::notify::{Dispatcher, Route, Silent, Subject};
use crate::state::{self, Table};

/// A stop waits this long for the messages that are under way, or the next start would repeat them.
const LAST_WAIT: Duration = Duration::from_secs(5);
const NOT_SAVING: &str =
    "The state folder cannot be written, so a restart would lose what is new. Check its disk.";

/// Every route, by name.
pub struct Notifier {
    lines: BTreeMap<String, Line>,
    instance: Name,
    /// The outage as the routes know it; `None` if they must hear of it again.
    outage: Option<Outage>,
    /// The caution that stands.
    caution: Option<String>,
    meters: Meters,
    telemetry: Telemetry,
}

impl Notifier {
    /// Resumes `routes` from the store, and deletes what is stored of any others.
    pub fn restore(
        routes: Vec<Route>,
        instance: Name,
        engine: &Engine,
        is_resting: impl Fn(&str) -> bool,
        keeper: &mut Keeper,
        telemetry: &Telemetry,
    ) -> Result<Self, state::Error> {
        let meters = Meters::new(&telemetry.registry);
        let line = |route: Route| (route.name.clone(), Line::new(route, meters.clone()));
        let mut lines: BTreeMap<_, _> = routes.into_iter().map(line).collect();
        for (key, value) in keeper.store.entries(Table::Notifications)? {
            let (name, row) = key.split_once('/').unwrap_or_default();
            match lines.get_mut(name).map(|line| line.dispatcher.restore(row, &value)) {
                Some(true) => {}
                Some(false) => keeper.store.note_damage(Table::Notifications, &key, value),
                None => keeper.stage(Table::Notifications, &key, None),
            }
        }
        let telemetry = telemetry.clone();
        let mut notifier = Self { lines, instance, outage: None, caution: None, meters, telemetry };
        notifier.catch_up(engine, is_resting, keeper);
        Ok(notifier)
    }

    /// Swaps in other routes. One that keeps its name keeps what it
    /// has been told and what waits for it. A new one is told of the calls that stand.
    pub fn set_routes(
        &mut self,
        routes: Vec<Route>,
        engine: &Engine,
        is_resting: impl Fn(&str) -> bool,
        keeper: &mut Keeper,
    ) {
        let mut former = std::mem::take(&mut self.lines);
        for route in routes {
            let name = route.name.clone();
            let line = match former.remove(&name) {
                Some(line) => line.with(route),
                None => Line::new(route, self.meters.clone()),
            };
            self.lines.insert(name, line);
        }
        former.into_values().for_each(|line| line.close(keeper));
        self.catch_up(engine, is_resting, keeper);
    }

    fn catch_up(
        &mut self,
        engine: &Engine,
        is_resting: impl Fn(&str) -> bool,
        keeper: &mut Keeper,
    ) {
        if !self.lines.is_empty() {
            self.outage = None;
            let states: Vec<_> = states(engine).collect();
            self.tell_each(keeper, |route| route.catch_up(&states, &is_resting, now()));
        }
    }

    pub fn handle_event(&mut self, event: &Event, keeper: &mut Keeper) {
        match event {
            Event::AlarmsChanged { state, transitions } => {
                // The change may be to its shelving.
                self.outage.take_if(|outage| outage.assets.binary_search(&state.asset).is_ok());
                self.tell_each(keeper, |route| route.handle_alarms(state, transitions, now()));
            }
            Event::PatternAdmitted(asset, pattern) => {
                self.tell_each(keeper, |route| route.handle_admitted(asset, pattern));
            }
            Event::AssetForgotten(asset) => {
                self.tell_each(keeper, |route| route.handle_forgotten(asset))
            }
            _ => {}
        }
    }

    /// Queues what has come due and starts what may be sent. `broker` is why it is lost, if it is.
    pub fn handle_tick(
        &mut self,
        engine: &Engine,
        outage: &Outage,
        broker: Option<&str>,
        keeper: &mut Keeper,
        now: Time,
    ) {
        self.follow_outage(engine, outage, keeper, now);
        let store = (!keeper.writer.is_working()).then_some(NOT_SAVING);
        for line in self.lines.values_mut() {
            line.collect(now);
            line.dispatcher.handle_trouble(Subject::Broker, broker, now);
            line.dispatcher.handle_trouble(Subject::Store, store, now);
            line.dispatcher.handle_tick(states(engine), now);
            line.save(keeper);
            line.send(&self.instance, now);
            line.measure();
        }
        self.update_caution();
    }

    fn follow_outage(&mut self, engine: &Engine, outage: &Outage, keeper: &mut Keeper, now: Time) {
        let is_known = self.outage.as_ref().is_some_and(|known| known.time == outage.time);
        if is_known || self.lines.is_empty() {
            return;
        }
        self.outage = Some(outage.clone());
        let silent = |asset: &Name| {
            let is_shelved = engine.outline(asset)?.alarms.shelved_until.is_some();
            Some(Silent { asset: asset.clone(), is_shelved })
        };
        let silent: Vec<_> = outage.assets.iter().filter_map(silent).collect();
        self.tell_each(keeper, |route| route.handle_outage(&silent, now));
    }

    fn update_caution(&mut self) {
        let troubles = self.lines.iter().filter_map(|(name, line)| {
            Some(format!("notifications to \"{name}\" fail: {}", line.trouble.as_ref()?))
        });
        let caution = troubles.reduce(|all, next| format!("{all}; {next}"));
        if caution != self.caution {
            self.telemetry.cautions.set(About::Notifications, caution.clone());
            self.caution = caution;
        }
    }

    /// Gives the messages that are under way a moment to arrive.
    pub async fn finish(&mut self, keeper: &mut Keeper) {
        let deadline = Instant::now() + LAST_WAIT;
        while self.lines.values().any(Line::is_sending) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
            for line in self.lines.values_mut() {
                line.collect(now());
                line.save(keeper);
            }
        }
    }

    /// Gives every route word of something, and stages what follows from it.
    pub fn tell_each(&mut self, keeper: &mut Keeper, mut tell: impl FnMut(&mut Dispatcher)) {
        for line in self.lines.values_mut() {
            tell(&mut line.dispatcher);
            line.save(keeper);
        }
    }
}

fn states(engine: &Engine) -> impl Iterator<Item = AlarmState> {
    engine.summaries().map(|summary| summary.alarms)
}
