//! What happens to an asset between its readings: operators' commands, and the passing of time.

use std::time::Duration;

use super::{Asset, Outbox};
use crate::engine::explain::wording;
use crate::engine::input::silence::Presence;
use crate::engine::{AlarmKind, Command, CommandError, Time};

impl Asset {
    /// Carries out any command but `Forget`, which is the engine's.
    pub fn handle_command(
        &mut self,
        command: Command,
        now: Time,
        out: &mut Outbox,
    ) -> Result<(), CommandError> {
        let age = self.clock.age.seconds;
        match command {
            Command::Acknowledge(alarm) => self.book.acknowledge(alarm, now)?,
            Command::Shelve(duration) => self.book.shelve(duration, now),
            Command::Relearn | Command::Forget => self.relearn(now),
            Command::Accept(None) if self.is_learning() && self.book.active.is_empty() => {
                return Err(CommandError::StillLearning);
            }
            Command::Accept(alarm) => self.book.accept(alarm, now, age)?,
            Command::FalseAlarm(alarm) => self.book.call_false(alarm, now, age)?,
            Command::Confirm(alarm, fault) => self.book.confirm(alarm, fault, now, &self.tags)?,
            Command::Revoke(pattern) => self.book.revoke(pattern, now, &self.tags)?,
            Command::Keep(pattern) => self.book.keep(pattern, now)?,
            Command::Undo(alarm) => self.book.undo(alarm, now, &self.tags)?,
            Command::Note(alarm) => self.book.check(alarm)?,
            Command::Repaired => self.book.repair(now, &self.tags),
            Command::SensorReplaced(tag) => self.replace_sensor(&tag, now, out)?,
        }
        self.settle(out);
        Ok(())
    }

    /// Clears every active alarm.
    pub fn clear_alarms(&mut self, now: Time, out: &mut Outbox) {
        self.book.clear_all(now);
        self.settle(out);
    }

    /// Sees to all that follows from a change to the book between two readings.
    pub(super) fn settle(&mut self, out: &mut Outbox) {
        if self.silence.presence == Presence::Silent && self.book.get(AlarmKind::Sensor).is_none() {
            self.silence.presence = Presence::Excused;
        }
        let changed = self.book.refresh(&self.tags);
        self.take_effect(changed, out);
        self.book.report(&self.name, None, &mut out.events);
    }

    fn relearn(&mut self, now: Time) {
        let Self { name, settings, silence, mut book, .. } = std::mem::take(self);
        book.restart(now);
        *self = Self { name, settings, silence, book, ..Self::default() };
    }

    /// Begins and ends shelving that is due, and reports what a tick has changed.
    pub fn finish_tick(&mut self, now: Time, out: &mut Outbox) {
        self.book.follow_plan(&self.settings.maintenance, now);
        self.book.end_shelving_if_due(now);
        self.book.report(&self.name, None, &mut out.events);
    }

    /// The seconds of quiet after which the asset is silent.
    pub fn patience(&self) -> f64 {
        self.silence.patience(self.clock.age.readings, self.clock.interval())
    }

    /// Raises the sensor alarm for an asset that has stopped sending on its own.
    pub fn fall_silent(&mut self, now: Time) {
        self.silence.presence = Presence::Silent;
        let quiet_since = self.silence.quiet_since();
        let explanation = wording::silence(now.seconds_since(quiet_since), self.clock.interval());
        let since = quiet_since + Duration::from_secs_f64(self.patience());
        self.book.fall_silent(explanation, since, self.clock.age.seconds);
    }
}
