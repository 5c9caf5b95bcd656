//! How an asset goes on after a restart that has left it with less than it knew.

use super::{Asset, Cache, Outbox};
use crate::engine::input::silence::Presence;
use crate::engine::input::window::{self, Window};
use crate::engine::ladder::Standing;
use crate::engine::{AlarmKind, Evidence};

impl Asset {
    /// Makes a model and limits from the facts, on this thread, so that there is no new warm-up.
    /// `healthy` readings stand in for the window, which may show a fault.
    pub fn rebuild(&mut self, healthy: Option<Window>) {
        self.cache = Cache::default();
        if !self.warm && self.window.stamps.len() < window::CAPACITY {
            return;
        }
        let shown = healthy.map(|healthy| {
            (std::mem::replace(&mut self.window, healthy), std::mem::take(&mut self.book))
        });
        self.book.link(&self.tags);
        let mut out = Outbox::default();
        self.train(true, &mut out);
        while let Some(job) = out.jobs.pop_front() {
            self.handle_model(job.run(), &mut out);
        }
        if let Some((window, book)) = shown {
            self.window = window;
            self.book = book;
        }
        for (step, values) in self.window.readings(self.clock.standstill()) {
            self.cache.lags.advance(values, &step, &[]);
        }
        if let Some(monitor) = &mut self.cache.monitor {
            monitor.apply(self.book.context(&self.settings).ceilings);
            // A worn tag has not jumped from the healthy readings to where it is.
            let worn = self.book.get(AlarmKind::Drift).into_iter().flat_map(|case| case.held());
            for tag in worn.filter_map(|suspect| self.tags.position(&suspect.tag)) {
                monitor.ladder.restart(tag);
            }
        }
    }

    /// Agrees with a book that changed after learning was saved: what it has cleared is over, and
    /// what it has raised stays for a while.
    pub fn catch_up(&mut self) {
        let sensor_alarm = self.book.get(AlarmKind::Sensor).map(|case| &case.alarm);
        let silent =
            sensor_alarm.is_some_and(|alarm| alarm.explanation.evidence == [Evidence::Silent]);
        self.silence.presence = if silent { Presence::Silent } else { Presence::Sending };
        if sensor_alarm.is_none() {
            self.tags.all.iter_mut().for_each(|tag| tag.sensor.recover());
        }
        if let Some(monitor) = &mut self.cache.monitor {
            let context = self.book.context(&self.settings);
            for (tag, &standing) in context.standings.iter().enumerate() {
                if standing == Standing::Clear && monitor.is_near_limits(tag) {
                    monitor.ladder.restart(tag);
                }
            }
            monitor.calibrate(&self.statistics, &self.clock.standstill(), context);
        }
        self.book.grant_grace();
    }
}
