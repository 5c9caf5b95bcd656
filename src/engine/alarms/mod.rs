//! The alarm book: the only writer of an asset's alarms, their priorities and its known patterns.
//!
//! Everything in it is a fact about the past, stored with named fields and tags by name.

pub mod case;
mod judgements;
mod lasting;
mod lookup;
pub mod patterns;
mod priority;
mod sensors;
mod upkeep;
mod watch;

use serde::{Deserialize, Serialize};

use self::case::{Case, Signature};
pub use self::judgements::NamedFault;
use self::patterns::{Pattern, Patterns};
pub use self::watch::Scene;
use super::evidence::Peaks;
use super::input::tags::TagTable;
use super::ladder::Standing;
use super::learner::sample::Exclusion;
use super::limits::Ceilings;
use super::monitor::Context;
use super::time::{HOUR, Lapse};
use super::{
    Alarm, AlarmKind, AlarmState, Detection, Event, Explanation, Feedback, KnownPattern, Name,
    Priority, Reading, Time, Transition, Turn,
};

/// The cleared alarms that are kept, to be judged and to show what recurs.
const MOST_CLEARED: usize = 32;
/// After a crash, learning is older than the alarms. An alarm that it knows nothing of is kept for
/// this many readings or seconds, whichever comes first, which lets its evidence come back.
const GRACE: Lapse = Lapse { readings: 64, seconds: 6.0 * HOUR };

/// What a change in the book means for the asset's learning.
#[derive(Debug, Clone, Copy)]
pub enum Effect {
    /// A tag has been wearing since this age, so what it showed since is not normal.
    Wearing(usize, f64),
    /// A tag's fault of so many seconds has passed.
    Passed(usize, f64),
    /// A tag has passed its limits only slightly, as its tail now and then must.
    Slight(usize, Peaks),
    /// A tag is repaired or its state is normal now, and its means are to start afresh.
    Absolved(usize),
    /// A state was admitted, and a model is needed that knows it. It may be the present one.
    Admitted { present: bool },
    /// What a tag has shown since this age was not normal after all.
    Revoked(usize, f64),
    /// An alarm has left the book, and its readings are never to be learned.
    Dropped(Exclusion),
}

/// What has changed since the asset last asked.
#[derive(Debug, Clone, Default)]
struct News {
    changed: bool,
    transitions: Vec<Transition>,
    admitted: Vec<KnownPattern>,
    /// The ids of the patterns that have left the table.
    withdrawn: Vec<u64>,
    effects: Vec<Effect>,
    /// Whether standings and ceilings are out of date.
    stale: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Book {
    /// Oldest first, and at most one of each kind.
    pub active: Vec<Case>,
    /// Oldest first.
    pub cleared: Vec<Case>,
    pub patterns: Patterns,
    pub faults: Vec<NamedFault>,
    pub feedback: Vec<Feedback>,
    pub shelved_until: Option<Time>,
    /// The end of the planned maintenance that is under way.
    planned_until: Option<Time>,
    pub changed_at: Time,
    /// Counts the changes, which tells whether saved learning has seen them all.
    pub revision: u64,
    pub last_id: u64,
    /// The time of the last reading that changed an alarm, by the device's own clock.
    answered_until: Option<Time>,
    /// An alarm that had left the book, and is back to be judged.
    #[serde(skip)]
    recalled: Option<Case>,
    #[serde(skip)]
    standings: Vec<Standing>,
    #[serde(skip)]
    ceilings: Vec<Ceilings>,
    #[serde(skip)]
    news: News,
}

impl Book {
    pub fn get(&self, kind: AlarmKind) -> Option<&Case> {
        self.active.iter().find(|case| case.alarm.kind == kind)
    }

    fn position(&self, kind: AlarmKind) -> Option<usize> {
        self.active.iter().position(|case| case.alarm.kind == kind)
    }

    /// The newest of the alarms of the highest priority.
    pub fn foremost(&self) -> Option<&Alarm> {
        self.active.iter().map(|case| &case.alarm).max_by_key(|alarm| alarm.priority)
    }

    /// The alarm that a reading's verdict names: the foremost, unless that is a drift and a process
    /// alarm has been raised since it last called or got worse.
    pub fn headline(&self) -> Option<&Alarm> {
        let foremost = self.foremost()?;
        match (self.get(AlarmKind::Drift), self.get(AlarmKind::Process)) {
            (Some(drift), Some(process))
                if foremost.kind == AlarmKind::Drift && process.raised_at >= drift.worsened_at =>
            {
                Some(&process.alarm)
            }
            _ => Some(foremost),
        }
    }

    /// The wear of the tags in a drift alarm, which stays up while their machine is idle.
    pub fn wear(&self) -> f32 {
        let suspects = self.get(AlarmKind::Drift).into_iter().flat_map(Case::held);
        suspects.fold(0.0, |most, suspect| suspect.wear.max(most))
    }

    pub fn context<'a>(&'a self, settings: &'a Detection) -> Context<'a> {
        let joint_ceiling = self.patterns.joint_ceiling();
        Context { settings, standings: &self.standings, ceilings: &self.ceilings, joint_ceiling }
    }

    /// Whether a reading is one that the broker sends again after a crash, and that the book had
    /// answered although saved learning had not seen it. It must not raise or clear again.
    pub fn has_answered(&self, reading: &Reading) -> bool {
        reading.redelivered && self.answered_until.is_some_and(|until| reading.time <= until)
    }

    /// Opens an alarm, and returns its place among the active ones.
    fn open(&mut self, kind: AlarmKind, since: Time, age: f64, experience: f64) -> usize {
        self.last_id += 1;
        let alarm = Alarm {
            id: self.last_id,
            kind,
            priority: Priority::Low,
            cause: None,
            since,
            acknowledged: false,
            resembles: None,
            explanation: Explanation::default(),
        };
        self.active.push(Case::new(alarm, age, experience));
        self.active.len() - 1
    }

    /// Notes a change that is to be saved and published.
    fn touch(&mut self, time: Time) {
        self.changed_at = time;
        self.revision += 1;
        self.news.changed = true;
    }

    fn announce(&mut self, turn: Turn, at: usize, time: Time) {
        self.news.transitions.push(Transition { turn, alarm: self.active[at].alarm.clone() });
        self.touch(time);
    }

    /// Takes an alarm off the active ones.
    fn close(&mut self, at: usize, time: Time) -> Case {
        self.announce(Turn::Cleared, at, time);
        self.news.stale = true;
        let mut case = self.active.remove(at);
        case.suspects.iter_mut().for_each(|suspect| suspect.held = false);
        case.alarm.explanation.tags = Vec::new();
        case
    }

    /// Keeps a closed alarm among the cleared ones.
    fn file(&mut self, case: Case) {
        if self.cleared.len() >= MOST_CLEARED {
            let oldest = self.cleared.remove(0);
            self.news.effects.extend(exclusions(&oldest).map(Effect::Dropped));
        }
        self.cleared.push(case);
    }

    /// Clears an alarm that is over, and learns from how it went.
    fn conclude(&mut self, at: usize, time: Time, age: f64) {
        let mut case = self.close(at, time);
        case.end = time;
        let tags = self.standings.len();
        if let Some(pattern) = self.patterns.emerging(&case, &self.cleared, tags, age) {
            self.admit(&mut case, pattern, false);
        }
        self.file(case);
    }

    /// Enters a closed alarm's pattern in the table. `present` is whether the machine is still in it.
    fn admit(&mut self, case: &mut Case, pattern: Pattern, present: bool) {
        if pattern.state.is_some() {
            case.admitted = true;
            if case.alarm.kind != AlarmKind::Sensor {
                let places = case.suspects.iter().filter_map(|suspect| suspect.place);
                self.news.effects.extend(places.map(Effect::Absolved));
                self.news.effects.push(Effect::Admitted { present });
            }
        }
        self.news.admitted.push(pattern.known.clone());
        self.news.stale = true;
        self.news.withdrawn.extend(self.patterns.add(pattern));
    }

    /// Says which named fault an active alarm is like, if it is like any.
    fn recognise(&mut self, at: usize, time: Time) {
        let case = &self.active[at];
        if self.faults.is_empty() || case.opinion.is_some() {
            return;
        }
        let name = likest(&self.faults, &case.signature());
        if name.is_some() && name != case.alarm.resembles.as_ref() {
            self.active[at].alarm.resembles = name.cloned();
            self.touch(time);
        }
    }

    /// The stretches in which tags were in alarm, which are not to be trained on.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        self.cleared.iter().chain(&self.active).flat_map(exclusions).collect()
    }

    /// The ages between which the machine was in states that have been admitted.
    pub fn states(&self) -> Vec<[f64; 2]> {
        let of_machine =
            |pattern: &&Pattern| pattern.ceilings.iter().all(|tag| tag.sensor.is_none());
        self.patterns.list.iter().filter(of_machine).filter_map(|pattern| pattern.state).collect()
    }

    /// The age at which the oldest alarm on the machine itself was raised.
    pub fn in_alarm_since(&self) -> Option<f64> {
        let of_machine = self.active.iter().find(|case| case.alarm.kind != AlarmKind::Sensor);
        of_machine.map(|case| case.raised_at)
    }

    /// Finds the tags that the book names among the asset's, after those have changed.
    pub fn link(&mut self, tags: &TagTable) {
        let cases = self.active.iter_mut().chain(&mut self.cleared);
        for suspect in cases.flat_map(|case| &mut case.suspects) {
            suspect.place = tags.position(&suspect.tag);
        }
        self.news.stale = true;
        self.refresh(tags);
    }

    /// Forgets how far a tag has gone, since its values have changed their meaning.
    pub fn forget(&mut self, tag: &str) {
        let ceilings = self.patterns.list.iter_mut().flat_map(|pattern| &mut pattern.ceilings);
        ceilings
            .filter(|ceiling| *ceiling.tag == *tag)
            .for_each(|ceiling| ceiling.peaks = Default::default());
    }

    /// Brings standings and ceilings up to date, and says whether they had to be.
    pub fn refresh(&mut self, tags: &TagTable) -> bool {
        if !std::mem::take(&mut self.news.stale) && self.standings.len() == tags.all.len() {
            return false;
        }
        self.standings = vec![Standing::Clear; tags.all.len()];
        for (kind, standing) in [
            (AlarmKind::Drift, Standing::InDriftAlarm),
            (AlarmKind::Process, Standing::InProcessAlarm),
        ] {
            let Some(at) = self.position(kind) else { continue };
            for place in self.active[at].held().filter_map(|suspect| suspect.place) {
                self.standings[place] = standing;
            }
        }
        self.ceilings = self.patterns.ceilings(tags.all.len(), |name| tags.position(name));
        true
    }

    /// Keeps the active alarms for a while, whatever the evidence.
    pub fn grant_grace(&mut self) {
        for case in &mut self.active {
            case.grace.get_or_insert(GRACE);
        }
    }

    pub fn end_shelving_if_due(&mut self, now: Time) {
        if self.shelved_until.take_if(|&mut until| until <= now).is_some() {
            self.touch(now);
        }
    }

    pub fn state(&self, asset: &Name) -> AlarmState {
        let active = !self.active.is_empty() && self.shelved_until.is_none();
        AlarmState {
            asset: asset.clone(),
            time: self.changed_at,
            active,
            priority: self.foremost().filter(|_| active).map(|alarm| alarm.priority),
            alarms: self.active.iter().rev().map(|case| case.alarm.clone()).collect(),
            shelved_until: self.shelved_until,
        }
    }

    /// Whether an alarm has reached high priority since the last [`report`](Self::report).
    pub fn has_called(&self) -> bool {
        self.news.transitions.iter().any(|transition| transition.turn == Turn::Called)
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.news.effects)
    }

    /// The events for all changes since the last call, which a `reading` of this time may have made.
    pub fn report(&mut self, asset: &Name, reading: Option<Time>, events: &mut impl Extend<Event>) {
        if !std::mem::take(&mut self.news.changed) {
            return;
        }
        self.answered_until = reading.or(self.answered_until);
        let transitions = std::mem::take(&mut self.news.transitions);
        events.extend([Event::AlarmsChanged { state: self.state(asset), transitions }]);
        let withdrawn = self.news.withdrawn.drain(..);
        events.extend(withdrawn.map(|id| Event::PatternWithdrawn(asset.clone(), id)));
        let admitted = self.news.admitted.drain(..);
        events.extend(admitted.map(|pattern| Event::PatternAdmitted(asset.clone(), pattern)));
    }
}

fn likest<'a>(faults: &'a [NamedFault], signature: &Signature) -> Option<&'a String> {
    let alike =
        faults.iter().filter_map(|fault| Some((fault.signature.likeness(signature)?, &fault.name)));
    alike.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

fn exclusions(case: &Case) -> impl Iterator<Item = Exclusion> {
    let suspects = case
        .suspects
        .iter()
        .filter(|suspect| !case.admitted && suspect.sensor.is_none() && !suspect.is_slight());
    suspects.filter_map(|suspect| {
        let end = if suspect.held { f64::MAX } else { suspect.ages[1] };
        Some(Exclusion { tag: suspect.place?, ages: [suspect.ages[0], end] })
    })
}
