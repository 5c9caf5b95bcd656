//! Past process alarms and what operators said of them.
//!
//! An alarm's readings are not learned, so something else must keep a machine's harmless habits
//! from raising alarms for ever. What was called false, and what has happened on three separate
//! days of a month without anyone confirming it, is tolerated from then on.

use serde::{Deserialize, Serialize};

use super::clock::DAY;
use super::episode::{CALM, Episode, Signature};
use crate::engine::model::history::{Extremes, HORIZON};
use crate::engine::model::lane::strongest;
use crate::engine::model::modes::Modes;
use crate::engine::{Feedback, Time};

/// What happens on this many separate days is a habit.
const HABIT: usize = 3;
/// Signatures this alike are the same fault.
const ALIKE: f32 = 0.8;
/// The most judged alarms that are kept; the oldest go first.
const MOST_JUDGED: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Opinion {
    FalseAlarm,
    Fault(String),
}

/// How an episode went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Course {
    /// It ended by itself.
    Passing,
    /// It ended by itself, and looked like a stay in an unknown mode.
    Stay,
    /// It went on until the model adapted.
    Lasting,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    start: Time,
    end: Time,
    /// The day of the asset's life on which it ended.
    day: u32,
    /// The lanes that came near their limits, and how far their channels went.
    reached: Vec<(usize, Extremes)>,
    signature: Signature,
    course: Course,
    /// Until the machine has been healthy again in the mode that this struck: a reading from it, and
    /// how many checks in a row have found the machine in that mode.
    away: Option<(Vec<f32>, u8)>,
    /// Whether it resembled a confirmed fault.
    suspect: bool,
    pub opinion: Option<Opinion>,
}

impl Entry {
    /// Whether nobody has judged it, and nothing says that it was a fault.
    fn is_harmless(&self) -> bool {
        self.opinion.is_none() && !self.suspect && self.away.is_none()
    }

    fn is_open_question(&self) -> bool {
        self.is_harmless() && self.course == Course::Passing
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Journal(Vec<Entry>);

impl Journal {
    /// Records an episode that ends at the asset's `age` in seconds.
    pub fn record(&mut self, episode: &Episode, end: Time, age: f64, course: Course) {
        let day = (age / DAY) as u32;
        // Operators judge the latest alarm only, so the rest of a day's can share one entry.
        if let [.., earlier, latest] = &mut self.0[..]
            && earlier.day == latest.day
            && earlier.is_open_question()
            && latest.is_open_question()
        {
            for (lane, extremes) in latest.reached.drain(..) {
                match earlier.reached.iter_mut().find(|(known, _)| *known == lane) {
                    Some((_, known)) => _ = known.merge(&extremes),
                    None => earlier.reached.push((lane, extremes)),
                }
            }
            self.0.pop();
        }
        let involved = |lane: &usize| *lane == 0 || strongest(&episode.worst[*lane]) > CALM;
        let lanes = (0..episode.worst.len()).filter(involved);
        let reached = lanes.map(|lane| (lane, episode.extremes[lane])).collect();
        let opinion = episode.fault.clone().filter(|_| episode.confirmed).map(Opinion::Fault);
        let (signature, suspect) = (episode.signature.clone(), episode.fault.is_some());
        let away =
            (!episode.is_brief() && course != Course::Lasting).then(|| (episode.place.clone(), 0));
        self.0
            .iter_mut()
            .filter_map(|entry| entry.away.as_mut())
            .for_each(|(_, checks)| *checks = 0);
        self.add(Entry {
            away,
            start: episode.start,
            end,
            day,
            reached,
            signature,
            course,
            suspect,
            opinion,
        });
    }

    /// Records an operator's opinion of an alarm that was no episode.
    pub fn record_opinion(&mut self, start: Time, end: Time, age: f64, opinion: Opinion) {
        self.add(Entry {
            start,
            end,
            day: (age / DAY) as u32,
            reached: Vec::new(),
            signature: Signature::default(),
            course: Course::Passing,
            away: None,
            suspect: false,
            opinion: Some(opinion),
        });
    }

    fn add(&mut self, new: Entry) {
        let recent = |entry: &Entry| f64::from(new.day - entry.day) * DAY <= HORIZON;
        self.0.retain(|entry| entry.opinion.is_some() || recent(entry));
        let judged = self.0.iter().filter(|entry| entry.opinion.is_some()).count();
        if self.0.len() >= 4 * MOST_JUDGED || judged > MOST_JUDGED {
            let surplus = |entry: &Entry| entry.opinion.is_some() == (judged > MOST_JUDGED);
            self.0.remove(self.0.iter().position(surplus).unwrap_or(0));
        }
        self.0.push(new);
    }

    /// Notes which mode a normal reading is in. Call it now and then.
    ///
    /// A fault on a machine that stops every night ends every night. It is no habit unless the
    /// machine has also run well in between.
    pub fn check_in(&mut self, modes: &Modes, values: &[f32]) {
        for entry in &mut self.0 {
            entry.away.take_if(|(place, checks)| {
                *checks = if modes.agree(place, values) { *checks + 1 } else { 0 };
                *checks >= 2
            });
        }
    }

    pub fn latest(&mut self) -> Option<&mut Entry> {
        self.0.last_mut()
    }

    pub fn latest_lasting(&mut self) -> Option<&mut Entry> {
        self.0.iter_mut().rfind(|entry| entry.course == Course::Lasting)
    }

    /// How far each channel may go, for all that history says.
    pub fn tolerated(&self, lanes: usize) -> Vec<Extremes> {
        let mut tolerated = vec![Extremes::NONE; if self.0.is_empty() { 0 } else { lanes }];
        // For each lane, the extremes of its furthest days, furthest first.
        let mut furthest = vec![[Extremes::NONE; HABIT]; tolerated.len()];
        for day in self.0.chunk_by(|a, b| a.day == b.day) {
            let mut today = vec![Extremes::NONE; lanes];
            for entry in day {
                let into = match entry.opinion {
                    Some(Opinion::FalseAlarm) => &mut tolerated,
                    _ if entry.is_open_question() => &mut today,
                    _ => continue,
                };
                entry.reached.iter().for_each(|(lane, extremes)| _ = into[*lane].merge(extremes));
            }
            for (ranks, mut extremes) in furthest.iter_mut().zip(today) {
                ranks.iter_mut().for_each(|rank| extremes = rank.merge(&extremes));
            }
        }
        tolerated
            .iter_mut()
            .zip(&furthest)
            .for_each(|(all, ranks)| _ = all.merge(&ranks[HABIT - 1]));
        tolerated
    }

    /// The confirmed fault that a signature is most like, if it is like any.
    pub fn resembles(&self, signature: &Signature) -> Option<&str> {
        let faults = self.0.iter().filter_map(|entry| match &entry.opinion {
            Some(Opinion::Fault(name)) => Some((entry.signature.likeness(signature), &**name)),
            _ => None,
        });
        faults
            .filter(|(likeness, _)| *likeness >= ALIKE)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, name)| name)
    }

    /// Whether a lasting state has come often enough to be one of the machine's modes.
    pub fn is_habit(&self, signature: &Signature) -> bool {
        let alike = |entry: &&Entry| {
            entry.course == Course::Lasting && entry.signature.likeness(signature) >= ALIKE
        };
        self.0.iter().filter(alike).count() >= HABIT
    }

    /// Whether a stay that has just ended is the third of its kind. While an asset is `young` the
    /// stays may fall on one day, and with `any_kind` they need not be alike.
    pub fn is_revisit(&self, signature: &Signature, age: f64, any_kind: bool, young: bool) -> bool {
        let stays =
            self.0.iter().filter(|entry| entry.course == Course::Stay && entry.is_harmless());
        let alike = stays.filter(|entry| any_kind || entry.signature.likeness(signature) >= ALIKE);
        let mut days: Vec<_> = alike.map(|entry| entry.day).chain([(age / DAY) as u32]).collect();
        if !young {
            days.dedup();
        }
        days.len() >= HABIT
    }

    /// Forgets what a tag's channels reached, which has lost its meaning.
    pub fn forget(&mut self, tag: usize) {
        self.0.iter_mut().for_each(|entry| entry.reached.retain(|(lane, _)| *lane != 1 + tag));
    }

    /// Keeps only what operators said, for an asset that learns afresh.
    pub fn restart(&mut self) {
        self.0.retain(|entry| entry.opinion.is_some());
        self.0.iter_mut().for_each(|entry| {
            (entry.day, entry.course, entry.reached) = (0, Course::Passing, Vec::new())
        });
    }

    pub fn feedback(&self) -> impl Iterator<Item = Feedback> {
        self.0.iter().filter_map(|entry| {
            let fault = match entry.opinion.as_ref()? {
                Opinion::FalseAlarm => None,
                Opinion::Fault(name) => Some(name.clone()),
            };
            Some(Feedback { start: entry.start, end: entry.end, fault })
        })
    }
}
