//! Assets that leave memory and come back, and what the broker retains of assets that are not there.

use super::scorer::Scorer;
use crate::engine::{Name, Refusal, Time};
use crate::service::status::cautions::About;
use crate::state::{Happening, Record, Rest};

impl Scorer {
    /// Whether an asset is this instance's, in memory or resting.
    pub fn owns(&self, asset: &str) -> bool {
        self.engine.contains(asset) || self.resting.get(asset).is_some()
    }

    /// This instance's asset that a command's topic names. RabbitMQ turns each `.` in a topic
    /// into `/`, so such a name counts too, if it can mean only one.
    pub fn addressee(&self, name: &str) -> Option<Name> {
        if self.owns(name) {
            return Some(name.into());
        }
        let is_meant = |asset: &&Name| asset.contains('.') && asset.replace('.', "/") == name;
        let mut meant = self.engine.assets().filter(is_meant);
        match (meant.next(), meant.next()) {
            (Some(only), None) => Some(only.clone()),
            _ => None,
        }
    }

    /// Lets the assets that have long been gone leave memory.
    pub fn let_rest(&mut self, now: Time) {
        for asset in self.resting.next_to_leave(&self.engine, &self.keeper) {
            if let Some(tags) = self.engine.release(&asset) {
                self.rest(asset, Rest { since: now, tags }, "it has long been gone");
            }
        }
        if self.keeper.writer.is_working() {
            for asset in self.resting.next_to_save(&self.engine, now) {
                self.save(&asset);
                self.resting.await_batch(self.keeper.writer.latest());
            }
        }
    }

    /// Notes that an asset is in the store and no longer in the engine.
    pub fn rest(&mut self, asset: Name, rest: Rest, why: &str) {
        let Self { keeper, board, outputs, .. } = self;
        keeper.handle_rest(&asset);
        self.ledger.handle_rest(&asset, keeper);
        self.notifier.tell_each(keeper, |route| route.handle_rest(&asset));
        board.withdraw(&asset, keeper, outputs);
        let detail = format!("out of memory until it sends again, since {why}");
        board.record(Record::new(rest.since, Some(asset.clone()), Happening::Rest, detail), keeper);
        if let Some(forgotten) = self.resting.insert(asset.clone(), rest, keeper) {
            self.notifier.tell_each(keeper, |route| route.handle_forgotten(&forgotten));
        }
        self.departed.push(asset);
    }

    /// Brings back the asset of a reading if it rests, and if there is room for it.
    pub fn wake_if_room(&mut self, asset: &str, now: Time) -> Result<(), Refusal> {
        match self.resting.get(asset) {
            Some(rest)
                if !(self.engine.has_room_for_return(rest.tags) && self.wake(asset, now)) =>
            {
                Err(Refusal::NoMemory)
            }
            _ => Ok(()),
        }
    }

    /// Has an asset in memory for a command, if it is this instance's.
    pub fn rouse(&mut self, asset: &str, now: Time) {
        if self.resting.get(asset).is_some() {
            self.wake(asset, now);
        }
        self.resting.keep(asset);
    }

    /// Brings back an asset that rests. Returns false if the store cannot be read.
    pub fn wake(&mut self, asset: &str, now: Time) -> bool {
        let Self { engine, keeper, board, outputs, .. } = self;
        let asset = Name::from(asset);
        if let Err(error) = keeper.store.load(&asset, engine) {
            self.telemetry
                .cautions
                .raise(About::Damage, format!("{asset:?} cannot return: {error}"));
            return false;
        }
        self.resting.remove(&asset, keeper);
        if let Some(summary) = engine.summary(&asset) {
            keeper.handle_return(&summary);
            self.ledger.adopt(&summary.alarms, keeper);
            self.notifier.tell_each(keeper, |route| route.handle_alarms(&summary.alarms, &[], now));
            board.handle_return(&summary.alarms, keeper, outputs);
        }
        board.record(
            Record::new(now, Some(asset), Happening::Rest, "back in memory".into()),
            keeper,
        );
        self.set_damage_aside(now);
        self.follow_up(None);
        true
    }

    /// Reports the damaged values that reading the store has met, and moves them out of the way.
    pub fn set_damage_aside(&mut self, now: Time) {
        for damage in self.keeper.store.take_damage() {
            self.telemetry.damaged(&damage, "it is set aside");
            damage.set_aside(now).into_iter().for_each(|change| self.keeper.writer.stage(change));
        }
    }

    /// Takes the assets whose alarms the broker retained at the start. If this instance `is_alone`
    /// there, all of them are its own.
    pub fn handle_retained(&mut self, assets: Vec<Name>, is_alone: bool) {
        self.board.strays.extend(assets);
        self.board.clear_strays(|_| is_alone, &mut self.keeper, &mut self.outputs);
    }
}
