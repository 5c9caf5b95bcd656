//! The alarms of a replay as JSON Lines, a line for each.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::engine::{Alarm, AlarmKind, Event, Explanation, Name, Priority, Time, Turn};

/// An alarm over its whole life.
#[derive(Serialize)]
struct Line {
    id: u64,
    asset: Name,
    /// Its last kind, and its highest priority.
    kind: AlarmKind,
    priority: Priority,
    cause: Option<Name>,
    raised: Time,
    cleared: Option<Time>,
    /// The last that was given.
    explanation: Explanation,
}

/// Writes each alarm when it clears, and those that are still active at the end.
pub struct AlarmLog<W: Write> {
    out: W,
    active: BTreeMap<(Name, u64), Line>,
}

impl<W: Write> AlarmLog<W> {
    /// A log that writes to `out`.
    pub fn new(out: W) -> Self {
        Self { out, active: BTreeMap::new() }
    }

    /// Notes an event of the engine.
    pub fn event(&mut self, event: &Event) -> io::Result<()> {
        let Event::AlarmsChanged { state, transitions } = event else { return Ok(()) };
        for transition in transitions {
            let key = (state.asset.clone(), transition.alarm.id);
            if transition.turn != Turn::Cleared {
                self.update(&state.asset, &transition.alarm);
            } else if let Some(line) = self.active.remove(&key) {
                self.write(&Line { cleared: Some(state.time), ..line })?;
            }
        }
        state.alarms.iter().for_each(|alarm| self.update(&state.asset, alarm));
        Ok(())
    }

    fn update(&mut self, asset: &Name, alarm: &Alarm) {
        let Alarm { id, kind, priority, cause, since, explanation, .. } = alarm.clone();
        let key = (asset.clone(), id);
        let priority = self.active.get(&key).map_or(priority, |line| line.priority.max(priority));
        let asset = asset.clone();
        let line =
            Line { id, asset, kind, priority, cause, raised: since, cleared: None, explanation };
        self.active.insert(key, line);
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, line)?;
        writeln!(self.out)
    }

    /// Writes the alarms that have not cleared, and gives the destination back.
    pub fn finish(mut self) -> io::Result<W> {
        std::mem::take(&mut self.active).values().try_for_each(|line| self.write(line))?;
        self.out.flush()?;
        Ok(self.out)
    }
}
