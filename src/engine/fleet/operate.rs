//! What operators do to the engine's assets.

use std::sync::Arc;

use super::Engine;
use crate::engine::input::signal::Kind;
use crate::engine::{Alarm, Command, CommandError, Condition, Detection, Event, Name, Time};

impl Engine {
    /// Carries out a command. Poll for events and jobs, and save the asset to make it durable.
    pub fn handle_command(
        &mut self,
        asset: &str,
        command: Command,
        now: Time,
    ) -> Result<(), CommandError> {
        let seat = self.assets.get_mut(asset).ok_or(CommandError::UnknownAsset)?;
        if command != Command::Forget {
            return seat.handle_command(command, now, &mut self.out);
        }
        let ids = seat.book.patterns.list.iter().map(|pattern| pattern.known.id);
        self.out.events.extend(ids.map(|id| Event::PatternWithdrawn(asset.into(), id)));
        self.out.events.push_back(Event::AssetForgotten(asset.into()));
        self.release(asset);
        Ok(())
    }

    /// The ids of the alarms that a command would concern. One that acts on the whole asset
    /// concerns those that are active.
    pub fn alarms_meant(&self, asset: &str, command: &Command) -> Vec<u64> {
        self.assets.get(asset).map(|seat| seat.book.meant_by(command)).unwrap_or_default()
    }

    /// Reminds an asset of an alarm that ended at `end`, so that the next command can name it
    /// although the asset holds only its last 32.
    pub fn recall(&mut self, asset: &str, alarm: Alarm, end: Time) {
        if let Some(seat) = self.assets.get_mut(asset) {
            seat.book.recall(alarm, end);
        }
    }

    /// Takes other `settings` from now on, and asks them again for the assets that are `concerned`.
    /// Poll for events and jobs afterwards.
    pub fn reconfigure(
        &mut self,
        settings: impl Fn(&str) -> Arc<Detection> + Send + 'static,
        concerned: impl Fn(&str) -> bool,
        now: Time,
    ) {
        self.settings = Box::new(settings);
        for (name, seat) in self.assets.iter_mut().filter(|(name, _)| concerned(name)) {
            seat.reconfigure((self.settings)(name), now, &mut self.out);
        }
    }

    /// The settings that an asset of this name has, or would get.
    pub fn settings_of(&self, asset: &str) -> Arc<Detection> {
        self.assets.get(asset).map_or_else(|| (self.settings)(asset), |seat| seat.settings.clone())
    }

    /// The names of an asset's tags, the ignored ones included.
    pub fn tags_of(&self, asset: &str) -> Vec<Name> {
        self.assets.get(asset).into_iter().flat_map(|seat| seat.tags.names()).cloned().collect()
    }

    /// Whether a condition has ever held of an asset, or may have for all that is known.
    pub fn may_have_met(&self, asset: &str, condition: &Condition) -> bool {
        let Some(seat) = self.assets.get(asset) else { return false };
        let mut tags = seat.tags.all.iter();
        // What an asset shows off duty is not remembered.
        seat.settings.judge_while.is_some()
            || tags.find(|tag| condition.matches(&tag.name)).is_none_or(|tag| {
                if tag.signal.kind == Kind::State {
                    tag.signal.states().any(|state| condition.holds(state))
                } else {
                    tag.sensor.range.is_none_or(|range| condition.holds_within(range))
                }
            })
    }

    /// Clears the alarms of an asset that will get no more readings.
    pub fn clear_alarms(&mut self, asset: &str, now: Time) {
        if let Some(seat) = self.assets.get_mut(asset) {
            seat.clear_alarms(now, &mut self.out);
        }
    }

    /// The id of an asset's latest alarm; 0 if it has had none.
    pub fn last_alarm(&self, asset: &str) -> u64 {
        self.assets.get(asset).map_or(0, |seat| seat.book.last_id)
    }

    /// Has an asset's next alarm get an id above `last`, as when it had alarms before it was forgotten.
    pub fn continue_alarms(&mut self, asset: &str, last: u64) {
        if let Some(seat) = self.assets.get_mut(asset) {
            seat.book.last_id = seat.book.last_id.max(last);
        }
    }

    /// Gives an asset another name, in place of any asset that has it. Its next alarm has an id
    /// above `last_alarm`. It keeps its settings until the next [`reconfigure`](Self::reconfigure).
    pub fn rename_asset(
        &mut self,
        from: &str,
        to: &str,
        last_alarm: u64,
        now: Time,
    ) -> Result<(), CommandError> {
        let mut seat = self.assets.shift_remove(from).ok_or(CommandError::UnknownAsset)?;
        self.release(to);
        seat.name = to.into();
        seat.book.rename_asset(last_alarm, now);
        seat.book.report(&to.into(), None, &mut self.out.events);
        seat.resume_training(&mut self.out);
        self.assets.insert(seat.name.clone(), seat);
        Ok(())
    }

    /// Gives one of an asset's tags another name, in place of any tag that has it.
    pub fn rename_tag(&mut self, asset: &str, from: &str, to: &str, now: Time) {
        if let Some(seat) = self.assets.get_mut(asset) {
            seat.rename_tag(from, to, now, &mut self.out);
        }
    }

    /// Gives an asset what another engine has learned of its `past`, in place of its own learning.
    /// It keeps its named faults, its shelving and the count of its alarms.
    pub fn warm_start(
        &mut self,
        asset: &str,
        mut past: Self,
        now: Time,
    ) -> Result<(), CommandError> {
        let seat = self.assets.get_mut(asset).ok_or(CommandError::UnknownAsset)?;
        let mut learned = past.assets.swap_remove(asset).ok_or(CommandError::UnknownAsset)?;
        seat.start_from(std::mem::take(&mut *learned), now, &mut self.out);
        Ok(())
    }

    /// Trains the model that an asset waits for, if any, on this thread.
    pub fn finish_training(&mut self, asset: &str) {
        if let Some(seat) = self.assets.get(asset) {
            seat.resume_training(&mut self.out);
        }
        self.run_jobs();
    }
}
