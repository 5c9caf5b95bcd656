//! Format 1, as facts. Its models and limits are of no use to this engine, and are rebuilt.

mod layout;

use super::{Facts, Layers, RestoreError};
use crate::engine::alarms::case::{Case, Signature, Suspect, Way};
use crate::engine::alarms::patterns::{Ceiling, Pattern, as_if_lasting};
use crate::engine::alarms::{Book, NamedFault};
use crate::engine::evidence::{DWELL, LEVEL, Peaks, RESIDUAL, VALUE};
use crate::engine::input::clock::Clock;
use crate::engine::input::sensor::{Run, Sensor};
use crate::engine::input::signal::{Kind, Signal};
use crate::engine::input::silence::{Presence, Silence};
use crate::engine::input::tags::Tag;
use crate::engine::input::window::{CAPACITY, Stamp, Window};
use crate::engine::learner::sample::Sample;
use crate::engine::time::{DAY, Lapse};
use crate::engine::{
    Alarm, AlarmKind, Contribution, Evidence, Explanation, Feedback, KnownPattern, Name, Origin,
    Priority, Statistic, Time,
};
use crate::numeric::mean;

/// The kinds of evidence in the order of format 1.
const EVIDENCE: [Evidence; 17] = {
    use Evidence::*;
    [
        Value, Level, Step, Activity, Dwell, TimeOfDay, Mode, Relation, Joint, Forest, Detector,
        Limit, Baseline, Frozen, Missing, Impossible, Silent,
    ]
};
const PRESENCES: [Presence; 4] =
    [Presence::Sending, Presence::Silent, Presence::InOutage, Presence::Excused];
/// Format 1 had learned any wear into its sample, so there may be no evidence left for a drift
/// alarm. It is kept for this long all the same.
const DRIFT_GRACE: Lapse = Lapse { readings: u64::MAX, seconds: 7.0 * DAY };

fn lapse((readings, seconds): layout::Lapse) -> Lapse {
    Lapse { readings, seconds }
}

fn variant<T: Copy>(all: &[T], index: layout::Variant) -> Result<T, RestoreError> {
    all.get(index as usize).copied().ok_or(RestoreError::Damaged)
}

pub(super) fn read(body: &[u8]) -> Result<Layers, RestoreError> {
    let old: layout::Asset = postcard::from_bytes(body).map_err(|_| RestoreError::Damaged)?;
    let clock = Clock::resume(lapse(old.clock.age), old.clock.newest, old.clock.interval);
    let silence = Silence::resume(
        variant(&PRESENCES, old.silence.presence)?,
        old.silence.last_arrival,
        old.silence.pauses,
    );
    let widened = |row: &[f32], step: usize| -> Vec<f32> {
        let values = row.iter().copied().step_by(step).chain(std::iter::repeat(f32::NAN));
        values.take(old.tags.len()).collect()
    };
    let mut window = Window::default();
    for (&(time, seconds, score, fingerprint, cause), values) in
        old.stamps.iter().zip(old.values.iter())
    {
        let stamp = Stamp { time, seconds, score, fingerprint, cause };
        window.push(stamp, &widened(values, 1), CAPACITY);
    }

    // After a lasting fault, the memory from before it is the healthy one.
    let memory = old.departure.as_ref().map_or(&old.memory, |departure| &departure.memory);
    let mut normal: Vec<_> =
        memory.older.iter().chain(memory.recent.iter()).map(|row| widened(row, 4)).collect();
    if normal.is_empty() {
        normal = window.values.iter().map(<[f32]>::to_vec).collect();
    }
    let mut healthy = Window::default();
    for row in memory.recent.iter().filter(|_| !old.alarms.list.is_empty()) {
        let seconds = clock.interval() as f32;
        let stamp =
            Stamp { time: clock.newest, seconds, score: f32::NAN, fingerprint: 0, cause: None };
        healthy.push(stamp, &widened(row, 4), CAPACITY);
    }

    let mut facts = Facts {
        sample: Sample::of_values(&normal, clock.age, clock.interval()),
        tags: old.tags.iter().map(tag).collect::<Result<_, _>>()?,
        warm: old.warm,
        book: judgements(&old, &normal),
        clock,
        silence,
        window,
        ..Facts::default()
    };
    take_alarms(old.alarms, &mut facts)?;
    Ok(Layers {
        facts,
        healthy: (!healthy.stamps.is_empty()).then_some(healthy),
        ..Layers::default()
    })
}

/// Takes alarms that were saved by themselves, if they are newer than those in `facts`.
pub(super) fn read_alarms(body: &[u8], facts: &mut Facts) -> Result<(), RestoreError> {
    let old: layout::Alarms = postcard::from_bytes(body).map_err(|_| RestoreError::Damaged)?;
    if old.revision > facts.book.revision { take_alarms(old, facts) } else { Ok(()) }
}

fn tag(old: &layout::Tag) -> Result<Tag, RestoreError> {
    let run = |(now, longest)| Run { now: lapse(now), longest };
    let sensor = Sensor {
        fault: old.fault.map(|fault| variant(&EVIDENCE, fault)).transpose()?,
        last: old.last,
        range: old.range,
        far: old.far,
        values: old.values,
        changes: old.changes,
        repeats: run(old.repeats),
        gap: run(old.gap),
        code: old.code,
    };
    let kind = if old.counter { Kind::Counter } else { Kind::Quantity };
    Ok(Tag::new(old.name.clone(), sensor, Signal::resume(kind, old.first, old.latest)))
}

/// A book with what operators have said: named faults, false alarms and accepted sensors.
fn judgements(old: &layout::Asset, normal: &[Vec<f32>]) -> Book {
    let mut book = Book::default();
    let name_fault = |book: &mut Book, name: &String, signature: &layout::Signature| {
        let ways = |(tag, sizes): (&layout::Tag, &[f32; 3])| {
            let name = tag.name.clone();
            let ways = [Way::Up, Way::Down, Way::Restless].into_iter().zip(*sizes);
            ways.filter(|way| way.1 > 0.0).map(move |(way, size)| (name.clone(), way, size))
        };
        let signature = Signature(old.tags.iter().zip(signature).flat_map(ways).collect());
        book.last_id += 1;
        book.faults.push(NamedFault { alarm: book.last_id, name: name.clone(), signature });
    };
    for entry in &old.journal {
        let fault = match &entry.opinion {
            None => continue,
            Some(layout::Opinion::Fault(name)) => {
                name_fault(&mut book, name, &entry.signature);
                Some(name.clone())
            }
            Some(layout::Opinion::FalseAlarm) => {
                let ceiling = |(lane, extremes): &(usize, layout::Extremes)| {
                    let tag = lane.checked_sub(1)?;
                    let peaks = peaks(
                        extremes,
                        mean(normal.iter().filter_map(|row| row.get(tag).copied())),
                    );
                    Some(Ceiling { tag: old.tags.get(tag)?.name.clone(), peaks, sensor: None })
                };
                admit(
                    &mut book,
                    entry.reached.iter().filter_map(ceiling).collect(),
                    entry.end,
                    "an alarm that was called false",
                );
                None
            }
        };
        book.feedback.push(Feedback { start: entry.start, end: entry.end, fault });
    }
    if let Some(episode) = old.episode.as_ref().filter(|episode| episode.confirmed)
        && let Some(name) = &episode.fault
    {
        name_fault(&mut book, name, &episode.signature);
        book.feedback.push(Feedback {
            start: episode.start,
            end: old.clock.newest,
            fault: Some(name.clone()),
        });
    }
    for tag in &old.tags {
        let faults = [
            (Evidence::Missing, tag.gone),
            (Evidence::Frozen, tag.accepted.is_some()),
            (Evidence::Impossible, tag.accepted.is_some()),
        ];
        let ceiling = |(fault, _)| Ceiling {
            tag: tag.name.clone(),
            peaks: Peaks::NONE,
            sensor: Some((fault, f64::MAX)),
        };
        let ceilings = faults.into_iter().filter(|&(_, accepted)| accepted).map(ceiling).collect();
        admit(&mut book, ceilings, old.clock.newest, "a sensor's fault that was accepted");
    }
    book
}

fn admit(book: &mut Book, ceilings: Vec<Ceiling>, since: Time, summary: &str) {
    let Some(first) = ceilings.first() else { return };
    book.last_id += 1;
    let (cause, summary) = (Some(first.tag.clone()), summary.to_owned());
    let known = KnownPattern {
        id: book.last_id,
        origin: Origin::Person,
        since,
        cause,
        summary,
        kept: false,
    };
    book.patterns.add(Pattern {
        known,
        way: None,
        ceilings,
        joint: 0.0,
        state: None,
        learned_at: None,
        for_good: false,
    });
}

/// The first five channels have kept their meaning. Residuals are taken from the tag's `usual` value.
fn peaks([highest, lowest]: &layout::Extremes, usual: f32) -> Peaks {
    let mut peaks = Peaks::NONE;
    for channel in VALUE..=DWELL {
        for x in [highest[channel], -lowest[channel]].into_iter().filter(|x| x.is_finite()) {
            peaks.include(channel, x);
            if channel == LEVEL {
                peaks.include(RESIDUAL, x - usual);
            }
        }
    }
    as_if_lasting(&mut peaks);
    peaks.include(RESIDUAL, peaks.low[VALUE] - usual);
    peaks.include(RESIDUAL, peaks.high[VALUE] - usual);
    peaks
}

fn take_alarms(old: layout::Alarms, facts: &mut Facts) -> Result<(), RestoreError> {
    let (book, age) = (&mut facts.book, facts.clock.age.seconds);
    book.active.clear();
    for alarm in old.list.into_iter().rev() {
        book.last_id += 1;
        book.active.push(case(alarm, book.last_id, age)?);
    }
    book.grant_grace();
    book.shelved_until = old.shelved_until;
    book.changed_at = old.changed_at;
    book.revision = old.revision;
    Ok(())
}

fn case(old: layout::Alarm, id: u64, age: f64) -> Result<Case, RestoreError> {
    let (kind, since) = (variant(&AlarmKind::ALL, old.kind)?, old.since);
    let evidence: Vec<_> =
        old.evidence.iter().map(|&index| variant(&EVIDENCE, index)).collect::<Result<_, _>>()?;
    let suspect = |tag: &Name| {
        let mut suspect = Suspect::new(tag.clone(), 0, age);
        suspect.breached = evidence.contains(&Evidence::Limit);
        suspect.sensor = evidence.first().copied().filter(|_| kind == AlarmKind::Sensor);
        suspect
    };
    let suspects = old.cause.iter().map(suspect).collect();
    let contribution = |layout::Contribution { tag, value, expected, share }| Contribution {
        tag,
        statistic: Statistic::Reading,
        value,
        from: since,
        to: since,
        expected,
        share,
    };
    let explanation = Explanation {
        summary: old.summary,
        tags: old.tags.into_iter().map(contribution).collect(),
        evidence,
        path_length: old.path_length,
        usual_path_length: old.usual_path_length,
    };
    let layout::Alarm { cause, acknowledged, resembles, .. } = old;
    // Every alarm of that release called a person.
    let alarm = Alarm {
        id,
        kind,
        priority: Priority::High,
        cause,
        since,
        acknowledged,
        resembles,
        explanation,
    };
    let mut case = Case::new(alarm, age, age);
    case.suspects = suspects;
    case.called = 1.0;
    case.length.add(0.0);
    case.grace = (kind == AlarmKind::Drift).then_some(DRIFT_GRACE);
    Ok(case)
}
