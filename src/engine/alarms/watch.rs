//! What each reading does to the process and the drift alarm.

use super::case::{Case, Sighting, Suspect};
use super::patterns::{self, Pattern};
use super::{Book, Effect};
use crate::engine::evidence::{BLANK, LONG, MEDIUM, RESIDUAL, SHORT, STEP};
use crate::engine::explain::Explainer;
use crate::engine::findings::{CALM, strongest};
use crate::engine::input::clock::Step;
use crate::engine::ladder::Standing;
use crate::engine::time::{DAY, HOUR, Lapse};
use crate::engine::{AlarmKind, Detection, Origin, Priority, Turn};

/// A process alarm that has gone on this long is the machine's condition, and becomes drift.
const LASTING: Lapse = Lapse { readings: 48, seconds: 1.75 * DAY };
/// Within an asset's first day, several tags that move together and stay for this long are a state.
const FIRST_STAY: Lapse = Lapse { readings: 48, seconds: HOUR };
/// For this many seconds, only one tag that moves by itself can call.
const INFANCY: f64 = 4.0 * DAY;
/// A tag whose wear is above this when it reaches a limit is part of the drift that is already there.
const CREEPING: f32 = 0.5;
/// A tag that jumps this many readings into an alarm is a further fault.
const FURTHER_AFTER: u64 = 32;
/// On an asset whose states are known, a process alarm becomes drift after this long.
const SHIFT_READINGS: u64 = 64;
const SHIFT_SECONDS: f64 = 3.0 * HOUR;
/// A fault has passed when its shortest mean is back within this share of its limit.
const PASSED: f32 = 0.4;
/// A fault has got worse when it is this many times as severe as when it last did.
const WORSE: f32 = 1.7;
/// Wear that has lately grown by this factor is not admitted, however slow it is.
const GROWN: f32 = 1.1;
/// A call that has not got worse for this many seconds of running drops to low priority.
const CALL_LASTS: f64 = 3.5 * DAY;
/// It calls again at this many times its urgency so far.
const CALLS_AGAIN: f32 = 1.5;
/// Another of its tags calls from this share of that.
const OTHER_TAG: f32 = 0.7;
/// On an asset whose changes have stayed before, the wait is shorter by this share for each.
const CHANGEABLE: f64 = 0.3;
const MOST_EARLIER: f64 = 5.0;
/// A drift is admitted as normal once it has not got worse for as long as the asset had been known
/// before it, within these seconds. One that never called waits the least.
const LEAST_PERSISTENCE: f64 = 2.5 * DAY;
const MOST_PERSISTENCE: f64 = 8.0 * DAY;

/// One reading, as the book sees it.
pub struct Scene<'a> {
    pub step: &'a Step,
    pub seen: Explainer<'a>,
    /// The seconds for which the asset has known its present state.
    pub experience: f64,
    pub settings: &'a Detection,
}

impl Book {
    pub fn observe(&mut self, scene: &Scene) {
        self.news.stale |= self.patterns.expire(scene.step.age);
        let findings = scene.seen.findings;
        if findings.severity.max(findings.wear) > 1.0 {
            for tag in 0..findings.tags.len() {
                self.suspect(tag, scene);
            }
        }
        for kind in [AlarmKind::Process, AlarmKind::Drift] {
            if let Some(at) = self.position(kind) {
                self.follow(at, scene);
            }
        }
    }

    /// Enters a tag that is beyond a limit in the alarm that it belongs to.
    fn suspect(&mut self, tag: usize, scene: &Scene) {
        let (finding, step) = (&scene.seen.findings.tags[tag], scene.step);
        let (fast, slow) = (finding.fast.severity > 1.0, finding.slow.severity > 1.0);
        let standing = self.standings[tag];
        let is_drifting = |tag: usize| self.standings[tag] == Standing::InDriftAlarm;
        let follows_drift = || {
            let model = scene.seen.monitor.map(|monitor| &monitor.model.expectations);
            let is_dependent =
                model.is_some_and(|model| model.predictors(tag).any(|(tag, _)| is_drifting(tag)));
            let sudden = finding.severities[STEP].abs() > 1.0;
            !sudden
                && (is_dependent
                    || finding.slow.severity > CREEPING && self.get(AlarmKind::Drift).is_some())
        };
        // A leap away from where a worn tag has been is a further fault. A leap back is its repair.
        let leaps = finding.severities[STEP].abs() > 1.0
            && finding.severities[STEP] * finding.severities[RESIDUAL] > 1.0
            && finding.severities[MEDIUM].abs() < 1.0;
        let kind = match standing {
            Standing::InProcessAlarm => return,
            _ if finding.breach.is_some() => AlarmKind::Process,
            Standing::InDriftAlarm if leaps => AlarmKind::Process,
            Standing::Clear if fast && !slow && !follows_drift() => AlarmKind::Process,
            Standing::Clear if fast || slow => AlarmKind::Drift,
            _ => return,
        };
        let mut since = step.age - f64::from(step.seconds);
        if let Some(monitor) = scene.seen.monitor.filter(|_| slow) {
            // At least the older half of an asset's life is left to judge by.
            since = monitor.ladder.tags[tag].onset.0.max(0.5 * step.age).min(since);
            self.news.effects.push(Effect::Wearing(tag, since));
        }
        let at = self
            .position(kind)
            .unwrap_or_else(|| self.open(kind, step.time, step.age, scene.experience));
        let mut suspect = Suspect::new(scene.seen.tags[tag].name.clone(), tag, since);
        suspect.further = kind == AlarmKind::Process
            && finding.severities[STEP].abs() > 1.0
            && self.active[at].length.readings >= FURTHER_AFTER;
        self.active[at].implicate(suspect);
        self.news.stale = true;
    }

    fn follow(&mut self, at: usize, scene: &Scene) {
        let (step, case) = (scene.step, &mut self.active[at]);
        let is_new = case.length.readings == 0;
        case.length.add(if is_new { 0.0 } else { step.seconds });
        case.end = step.time;
        case.experience = case.experience.min(scene.experience);
        let mut outcome = sight(case, scene, &mut self.news.effects);
        let urgent = outcome.most_urgent.and_then(|index| case.suspects[index].place);
        let same =
            self.active.iter().flat_map(Case::held).filter(|suspect| suspect.place == urgent);
        outcome.told = same.fold(0.0, |most, suspect| suspect.told.max(most));
        let case = &mut self.active[at];
        self.news.stale |= outcome.released;
        if case.held().next().is_none() {
            return self.conclude(at, step.time, step.age, scene.settings);
        }

        let renamed = case.successor().map(|suspect| suspect.tag.clone());
        let mut news = renamed.is_some();
        if let Some(tag) = renamed {
            // A tag that joined later is a further fault, which nobody has seen yet.
            let joined = case.suspects.iter().any(|suspect| {
                suspect.tag == tag && (suspect.further || suspect.worst > case.worst)
            });
            case.alarm.acknowledged &= !joined;
            case.alarm.cause = Some(tag);
        }
        let severity = case.cause().map_or(0.0, |cause| cause.worst);
        if severity > GROWN * case.grown.0 {
            case.grown = (severity, step.age);
        }
        if severity > WORSE * case.worst {
            case.worst = severity;
            case.steady = 0.0;
            case.worsened_at = step.age;
            news = true;
        } else if outcome.running {
            case.steady += f64::from(step.seconds);
        }
        if case.length.readings.is_power_of_two() {
            self.recognise(at, step.time);
        }
        let called = self.prioritise(at, &outcome, scene);
        let case = &mut self.active[at];
        if news || called || step.age - case.explained_at > DAY {
            self.explain(at, scene);
        }
        if is_new {
            self.announce(Turn::Raised, at, step.time);
        }
        if called {
            self.announce(Turn::Called, at, step.time);
        }
        self.age(at, outcome.wearing, scene);
    }

    fn explain(&mut self, at: usize, scene: &Scene) {
        let case = &mut self.active[at];
        case.explained_at = scene.step.age;
        let Some(place) = case.cause().and_then(|cause| cause.place) else { return };
        let finding = &scene.seen.findings.tags[place];
        let drift = case.alarm.kind == AlarmKind::Drift;
        let shows = finding.fast.severity > CALM || drift && finding.slow.severity > CALM;
        let names_it = case.alarm.explanation.tags.first().map(|first| &first.tag)
            == case.alarm.cause.as_ref();
        if shows || !names_it {
            case.alarm.explanation = scene.seen.explain(place, drift);
            self.touch(scene.step.time);
        }
    }

    /// Moves an alarm between the priorities. Says whether it has just called.
    fn prioritise(&mut self, at: usize, outcome: &Outcome, scene: &Scene) -> bool {
        let (case, step) = (&mut self.active[at], scene.step);
        if case.alarm.priority == Priority::High {
            case.called = case.called.max(outcome.urgency);
            case.suspects.iter_mut().for_each(|suspect| suspect.told = suspect.urgency);
            if case.steady > CALL_LASTS && !case.is_breach() {
                case.alarm.priority = Priority::Low;
                self.touch(step.time);
            }
            return false;
        }
        let Some(urgent) = outcome.most_urgent.map(|index| &case.suspects[index]) else {
            return false;
        };
        let budget = scene.settings.false_alarm_every.as_secs_f64();
        let threshold = match () {
            _ if urgent.breached || case.is_fault() && case.called == 0.0 => 0.0,
            // Most likely this is a state that is new to us, or a model that is not good yet.
            _ if case.moved() != 1 && case.experience < INFANCY => f32::MAX,
            _ => self.precedents.threshold(
                &urgent.tag,
                urgent.way(),
                case.moved(),
                step.age,
                scene.experience,
                budget,
            ),
        };
        let again = if urgent.breached {
            0.0
        } else {
            (CALLS_AGAIN * outcome.told).max(OTHER_TAG * case.called)
        };
        if outcome.urgency < threshold.max(again) {
            return false;
        }
        case.alarm.cause = Some(urgent.tag.clone());
        case.alarm.priority = Priority::High;
        case.alarm.acknowledged &= case.called == 0.0;
        case.called = outcome.urgency.max(f32::MIN_POSITIVE);
        case.steady = 0.0;
        case.worsened_at = step.age;
        self.precedents.count_call(step.age, budget);
        true
    }

    /// Turns a process alarm that lasts into drift, and admits a drift that has come to stay.
    fn age(&mut self, at: usize, wearing: bool, scene: &Scene) {
        let (case, step) = (&self.active[at], scene.step);
        if case.is_breach() {
            return;
        }
        let stay = if case.experience < DAY { FIRST_STAY } else { LASTING };
        let is_state = case.experience < patterns::YOUTH && case.moved() > 1 && case.called == 0.0;
        let known_for = if case.called > 0.0 { case.experience } else { 0.0 };
        let earlier = self.patterns.count(Origin::Persistence) as f64;
        let patience = known_for.clamp(LEAST_PERSISTENCE, MOST_PERSISTENCE)
            / (1.0 + CHANGEABLE * earlier.min(MOST_EARLIER));
        let shift = Lapse { readings: SHIFT_READINGS, seconds: SHIFT_SECONDS };
        // The long means of a fault that has passed take a while to come back.
        let passed = |place: usize| {
            let severities = &scene.seen.findings.tags[place].severities;
            severities[MEDIUM].abs().max(severities[LONG].abs()) > CALM
                && severities[SHORT].abs() < PASSED
        };
        let fading = case.held().filter_map(|suspect| suspect.place).all(passed)
            || case.held().all(|suspect| suspect.calm.readings > 0);
        let lasted = case.length.reaches(LASTING)
            || case.experience > patterns::YOUTH && case.length.reaches(shift) && !fading;
        let growing = case.called > 0.0 && step.age - case.grown.1 < patience / 3.0;
        let origin = match case.alarm.kind {
            AlarmKind::Process if is_state && case.length.reaches(stay) => Origin::Youth,
            AlarmKind::Process if wearing || lasted => return self.make_drift(at, scene),
            AlarmKind::Drift if step.age - case.worsened_at > patience && !growing => {
                Origin::Persistence
            }
            _ => return,
        };
        if self.patterns.may_admit(case) {
            let mut case = self.close(at, step.time);
            let pattern = Pattern::state(&case, origin, step.time, step.age);
            self.admit(&mut case, pattern, true);
            self.set_precedent(&case, scene.settings);
            self.file(case);
        }
    }

    /// An asset has one drift alarm, so where there is one already, the lesser of the two gives way.
    fn make_drift(&mut self, mut at: usize, scene: &Scene) {
        let time = scene.step.time;
        self.news.stale = true;
        if let Some(drift) = self.position(AlarmKind::Drift) {
            let keeps_drift = self.active[drift].alarm.priority >= self.active[at].alarm.priority;
            let lesser = if keeps_drift { at } else { drift };
            let suspects = std::mem::take(&mut self.active[lesser].suspects);
            let called = self.close(lesser, time).called;
            at = self
                .position(if keeps_drift { AlarmKind::Drift } else { AlarmKind::Process })
                .unwrap_or(0);
            self.active[at].called = self.active[at].called.max(called);
            for suspect in suspects {
                self.active[at].implicate(suspect);
            }
            if keeps_drift {
                return;
            }
        }
        self.active[at].alarm.kind = AlarmKind::Drift;
        self.explain(at, scene);
        self.announce(Turn::Lasted, at, time);
    }
}

/// What a reading has done to the suspects of one alarm.
#[derive(Default)]
struct Outcome {
    /// The highest urgency, and the index of the suspect that has it.
    urgency: f32,
    most_urgent: Option<usize>,
    /// The urgency at which another alarm on that tag has called.
    told: f32,
    /// Whether the cause's machine is running.
    running: bool,
    released: bool,
    /// Whether a suspect has calmed down only as far as its wear.
    wearing: bool,
}

fn sight(case: &mut Case, scene: &Scene, effects: &mut Vec<Effect>) -> Outcome {
    let (Scene { step, seen, .. }, kind) = (scene, case.alarm.kind);
    let in_grace = case.spend_grace(step.seconds);
    let mut outcome = Outcome { running: true, ..Outcome::default() };
    let own_evidence = seen.findings.tags.iter().any(|tag| strongest(&tag.severities) > 1.0);
    if !own_evidence {
        case.joint = case.joint.max(strongest(&seen.findings.whole));
    }
    for (index, suspect) in case.suspects.iter_mut().enumerate().filter(|(_, suspect)| suspect.held)
    {
        let Some(place) = suspect.place.filter(|&place| place < seen.findings.tags.len()) else {
            suspect.held = false;
            continue;
        };
        let finding = &seen.findings.tags[place];
        let lane = seen.monitor.map_or(&BLANK, |monitor| &monitor.ladder.lanes[1 + place]);
        // A dead sensor says no more of the fault than a stopped machine does.
        let unseen = seen.tags[place].fault().is_some() && !suspect.breached;
        let idle = seen.monitor.is_some_and(|monitor| monitor.expected[place].idle);
        let idle = unseen || idle && !suspect.breached && case.experience >= patterns::YOUTH / 2.0;
        // A process fault that has passed scatters its day too, so only drift is held by that.
        let still_off = seen.monitor.is_some_and(|monitor| {
            monitor.ladder.is_still_off(place)
                || kind == AlarmKind::Drift && monitor.ladder.is_scattered(place)
        });
        let strength = suspect.follow(&Sighting { finding, lane, idle, still_off }, kind, step);
        outcome.running &= !idle || case.alarm.cause.as_ref() != Some(&suspect.tag);
        if strength.severity > 1.0 && strength.urgency >= outcome.urgency {
            outcome.urgency = strength.urgency;
            outcome.most_urgent = Some(index);
        }
        if in_grace || !suspect.is_over(kind) {
            continue;
        }
        let off_now = seen.monitor.is_some_and(|monitor| monitor.ladder.is_off_now(place));
        if kind == AlarmKind::Process && finding.slow.severity > 1.0 && off_now && !suspect.breached
        {
            outcome.wearing = true;
            continue;
        }
        suspect.held = false;
        outcome.released = true;
        if suspect.is_slight() && case.alarm.resembles.is_none() {
            effects.push(Effect::Slight(place, suspect.peaks));
        } else if kind == AlarmKind::Drift && !off_now {
            effects.push(Effect::Absolved(place));
        } else if !off_now || finding.slow.severity < CREEPING {
            effects.push(Effect::Passed(place, step.age - suspect.ages[0]));
        }
    }
    outcome
}
