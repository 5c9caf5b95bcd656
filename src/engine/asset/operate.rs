//! Operators' commands.

use super::journal::{Course, Opinion};
use super::learning::Occasion;
use super::silence::Presence;
use super::{Asset, Outbox};
use crate::engine::{Alarm, AlarmKind, Command, CommandError, Time};

impl Asset {
    /// Carries out any command but `Forget`, which is the engine's.
    pub fn handle_command(
        &mut self,
        command: Command,
        now: Time,
        out: &mut Outbox,
    ) -> Result<(), CommandError> {
        match command {
            Command::Acknowledge => {
                self.alarms.acknowledge(now).then_some(()).ok_or(CommandError::NoAlarm)?
            }
            Command::Shelve(duration) => {
                self.alarms.shelve((!duration.is_zero()).then(|| now + duration), now)
            }
            Command::Relearn | Command::Forget => self.relearn(now),
            _ if !self.is_scoring() => return Err(CommandError::StillLearning),
            Command::Accept => self.accept(now, out),
            Command::FalseAlarm => self.call_false(now, out)?,
            Command::Confirm(fault) => self.confirm(fault, now)?,
        }
        out.events.extend(self.alarms.report(&self.name));
        Ok(())
    }

    /// Ends shelving that is due, and reports what a tick has changed.
    pub fn finish_tick(&mut self, now: Time, out: &mut Outbox) {
        self.alarms.end_shelving_if_due(now);
        out.events.extend(self.alarms.report(&self.name));
    }

    fn accept(&mut self, now: Time, out: &mut Outbox) {
        let active = |kind| self.alarms.get(kind).is_some();
        // Accepting a dead sensor must not forgive the wear that the machine has gathered.
        let only_sensors =
            active(AlarmKind::Sensor) && !active(AlarmKind::Process) && !active(AlarmKind::Drift);
        self.accept_sensors(now);
        if !only_sensors {
            self.accept_machine(now, out);
        }
    }

    fn accept_sensors(&mut self, now: Time) {
        self.alarms.end_grace();
        self.tags.all.iter_mut().for_each(|tag| tag.sensor.accept());
        if self.silence.presence == Presence::Silent {
            self.silence.presence = Presence::Excused;
        }
        self.show_sensors(now);
    }

    fn accept_machine(&mut self, now: Time, out: &mut Outbox) {
        self.alarms.end_grace();
        (self.departure, self.baseline) = (None, None);
        self.alarms.clear(AlarmKind::Drift, now);
        match self.episode.take() {
            Some(episode) => self.absorb(&episode, self.clock.newest, Course::Lasting, out),
            None => self.retrain(out),
        }
        self.end_process_alarm(now);
    }

    fn call_false(&mut self, now: Time, out: &mut Outbox) -> Result<(), CommandError> {
        if let Some(episode) = self.episode.take() {
            self.alarms.end_grace();
            self.absorb(&episode, self.clock.newest, Course::Passing, out);
            self.end_process_alarm(now);
            self.judge_episode(Opinion::FalseAlarm)?;
        } else {
            match self.judge(Opinion::FalseAlarm)? {
                Some(AlarmKind::Sensor) => self.accept_sensors(now),
                Some(AlarmKind::Drift) => self.accept_machine(now, out),
                // A hard limit stands until the settings change.
                Some(AlarmKind::Process) | None => {}
            }
        }
        self.retrain(out);
        Ok(())
    }

    fn confirm(&mut self, fault: String, now: Time) -> Result<(), CommandError> {
        if let Some(episode) = &mut self.episode {
            self.alarms.liken(AlarmKind::Process, &fault, now);
            (episode.fault, episode.confirmed) = (Some(fault), true);
        } else if let Some(kind) = self.judge(Opinion::Fault(fault.clone()))? {
            self.alarms.liken(kind, &fault, now);
            if let Some(departure) = self.departure.as_mut().filter(|_| kind == AlarmKind::Drift) {
                departure.confirmed = true;
            }
        }
        Ok(())
    }

    /// Records an opinion of the newest active alarm and returns its kind, or with none active, of
    /// the last episode.
    fn judge(&mut self, opinion: Opinion) -> Result<Option<AlarmKind>, CommandError> {
        let Some(&Alarm { kind, since, .. }) = self.alarms.newest() else {
            return self.judge_episode(opinion).map(|()| None);
        };
        let departed = kind == AlarmKind::Drift && self.departure.is_some();
        match self.journal.latest_lasting().filter(|_| departed) {
            Some(entry) => entry.opinion = Some(opinion),
            None => self.journal.record_opinion(
                since,
                self.clock.newest.max(since),
                self.clock.age.seconds,
                opinion,
            ),
        }
        Ok(Some(kind))
    }

    fn judge_episode(&mut self, opinion: Opinion) -> Result<(), CommandError> {
        self.journal.latest().ok_or(CommandError::NoAlarm)?.opinion = Some(opinion);
        Ok(())
    }

    /// Asks for a model that knows what has just changed, keeping any lesson that is pending.
    pub(super) fn retrain(&mut self, out: &mut Outbox) {
        self.train(self.training.pending_lesson().map_or(Occasion::Change, Occasion::Lesson), out);
    }

    fn relearn(&mut self, now: Time) {
        let mut old = std::mem::take(self);
        old.journal.restart();
        old.alarms.end_grace();
        for kind in AlarmKind::ALL {
            old.alarms.clear(kind, now);
        }
        old.tags.restart();
        let Self { name, settings, silence, tags, journal, alarms, training, .. } = old;
        *self = Self {
            name,
            settings,
            silence,
            tags,
            journal,
            alarms,
            training: training.restart(),
            ..Self::default()
        };
    }
}
