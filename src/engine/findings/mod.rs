//! From a reading's channels to how strange each tag is.

mod blame;

use super::evidence::*;
use super::input::tags::Tag;
use super::limits::Gauge;
use super::model::expectation::Expectations;

/// A tag is calm below this severity.
pub const CALM: f32 = 0.85;
/// Severity stops here. A tag that never varied would otherwise show billions when it moves.
const HIGHEST_SEVERITY: f32 = 100.0;
/// A jump is no evidence if the tag's sources foresaw all but this share of it.
const FORESEEN: f32 = 0.1;
/// The evidence of a tag's fast channels, or of its slow ones.
#[derive(Debug, Clone, Copy, Default)]
pub struct Strength {
    /// The highest severity: above 1 is beyond a limit.
    pub severity: f32,
    /// That, less what other tags are to blame for.
    pub weight: f32,
    /// That, as far as it is material and of a kind that is worth a call.
    pub urgency: f32,
}

impl Strength {
    /// The strength of some channels, before any blame is shared out.
    fn of(severities: &[f32]) -> Self {
        let severity = strongest(severities).min(HIGHEST_SEVERITY);
        Self { severity, weight: severity, urgency: 0.0 }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            severity: self.severity.max(other.severity),
            weight: self.weight.max(other.weight),
            urgency: self.urgency.max(other.urgency),
        }
    }
}

/// What one reading says of one tag.
#[derive(Debug, Clone, Copy, Default)]
pub struct Finding {
    /// Each channel's severity, negative below its centre.
    pub severities: Lane,
    pub fast: Strength,
    pub slow: Strength,
    /// Whether it is beyond what is normal, even if a known event allows that.
    pub unusual: bool,
    /// Its value, if that is outside its hard limits.
    pub breach: Option<f64>,
}

impl Finding {
    /// The highest severity among the channels that need no expectation.
    pub fn own(&self) -> f32 {
        strongest(&self.severities[..=DWELL])
    }

    /// The severity of its latest jump, negative for one downwards.
    pub fn jump(&self) -> f32 {
        let (step, shift) = (self.severities[STEP], self.severities[SHIFT]);
        if step.abs() >= shift.abs() { step } else { shift }
    }
}

/// What one reading says of its asset.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    pub tags: Vec<Finding>,
    /// The severities of the channels over all tags.
    pub whole: Lane,
    /// The highest severity of any fast channel, and of any slow one.
    pub severity: f32,
    pub wear: f32,
}

/// The largest size among some severities.
#[inline]
pub fn strongest(severities: &[f32]) -> f32 {
    // Four running maxima share one register.
    let larger = |most: f32, x: &f32| if x.abs() > most { x.abs() } else { most };
    let (fours, rest) = severities.as_chunks::<4>();
    let most = fours
        .iter()
        .fold([0.0; 4], |most, four| std::array::from_fn(|i| larger(most[i], &four[i])));
    most.iter().chain(rest).fold(0.0, larger)
}

impl Findings {
    /// Holds each lane to its gauge.
    pub fn form(&mut self, lanes: &[Lane], gauges: &[Gauge], tags: &[Tag], model: &Expectations) {
        self.tags.clear();
        for (tag, lane) in lanes[1..].iter().enumerate() {
            if tags[tag].is_input() {
                self.tags.push(Finding::default());
                continue;
            }
            let gauge = gauges.get(1 + tag).unwrap_or(&Gauge::OPEN);
            let mut severities = gauge.severities(lane, &gauge.normal);
            let unusual = strongest(&severities[..FAST]) > 1.0;
            if strongest(&severities) > 0.5 * CALM {
                severities = gauge.severities(lane, &gauge.allowed);
                let jump = strongest(&[lane[STEP], lane[SHIFT]]);
                if model.evidence(tag).is_some() && lane[RESIDUAL].abs() < FORESEEN * jump {
                    severities[STEP] = 0.0;
                    severities[SHIFT] = 0.0;
                }
                if tags[tag].has_leeway() {
                    excuse(&mut severities, lane, gauge, &tags[tag]);
                }
            }
            let (fast, slow) =
                (Strength::of(&severities[..FAST]), Strength::of(&severities[FAST..]));
            self.tags.push(Finding { severities, fast, slow, unusual, breach: None });
        }
        self.excuse_echoes(model);
        self.whole = [0.0; WIDTH];
        self.severity = self.tags.iter().fold(0.0, |most, tag| tag.fast.severity.max(most));
        self.wear = self.tags.iter().fold(0.0, |most, tag| tag.slow.severity.max(most));
        if self.severity.max(self.wear) > CALM {
            self.blame(lanes, gauges, model);
        }
    }

    /// A known event in one tag puts off the tags that are predicted from it, which is part of it.
    fn excuse_echoes(&mut self, model: &Expectations) {
        for tag in 0..self.tags.len() {
            let in_event = |(other, _): (usize, f32)| {
                self.tags[other].unusual && self.tags[other].fast.severity <= 1.0
            };
            if self.tags[tag].fast.severity > CALM && model.predictors(tag).any(in_event) {
                let finding = &mut self.tags[tag];
                for (severity, channel) in finding.severities[..FAST].iter_mut().zip(&CHANNELS) {
                    if channel.of_residual {
                        *severity = 0.0;
                    }
                }
                finding.fast = Strength::of(&finding.severities[..FAST]);
            }
        }
    }

    /// Adds the evidence over all tags. It has no tag of its own, so it falls on the `leader`.
    pub fn add_whole(&mut self, severities: Lane, leader: usize) {
        self.whole = severities.map(|severity| severity.clamp(0.0, HIGHEST_SEVERITY));
        let severity = strongest(&self.whole);
        if severity > self.severity && self.severity <= 1.0 {
            self.severity = severity;
            let finding = &mut self.tags[leader];
            finding.fast = finding.fast.max(Strength { severity, weight: 0.5, urgency: 0.0 });
        }
    }

    /// Drops the evidence of single tags, where settings flag on the forest's score alone.
    pub fn mute(&mut self) {
        self.tags
            .iter_mut()
            .for_each(|tag| *tag = Finding { unusual: tag.unusual, ..Finding::default() });
        self.severity = 0.0;
        self.wear = 0.0;
    }

    /// Adds a value outside its hard limits, which outweighs all else.
    pub fn add_breach(&mut self, tag: usize, value: f64) {
        let finding = &mut self.tags[tag];
        finding.breach = Some(value);
        let severity = finding.fast.severity.max(1.0_f32.next_up());
        finding.fast = Strength { severity, weight: 1e6, urgency: f32::MAX };
        self.severity = self.severity.max(severity);
    }

    /// The tag that is most to blame for the wear, if there is any.
    pub fn most_worn(&self) -> Option<usize> {
        let worn = (0..self.tags.len()).filter(|&tag| self.tags[tag].slow.severity > 0.0);
        worn.max_by(|&a, &b| self.tags[a].slow.weight.total_cmp(&self.tags[b].slow.weight))
    }

    /// The flagged tag that is most to blame.
    pub fn cause(&self) -> Option<usize> {
        let flagged = (0..self.tags.len()).rev().filter(|&tag| self.tags[tag].fast.severity > 1.0);
        flagged.max_by(|&a, &b| self.tags[a].fast.weight.total_cmp(&self.tags[b].fast.weight))
    }
}

/// Drops the evidence of deviations that a tag's rules call harmless.
fn excuse(severities: &mut Lane, lane: &Lane, gauge: &Gauge, tag: &Tag) {
    for (index, channel) in CHANNELS.iter().enumerate() {
        let matters = match channel.measure {
            Measure::Position => tag.matters(lane[index] - gauge.centre[index]),
            // A jump back from a harmless stray goes the harmful way, but ends where it should.
            Measure::Jump if index < FAST => {
                tag.matters(lane[index])
                    && tag.matters(lane[RESIDUAL])
                    && severities[RESIDUAL].abs() > 0.5
            }
            Measure::Jump => tag.matters(lane[WEAR]),
            Measure::Liveliness => {
                [1.0, -1.0].iter().any(|way| tag.matters(way * lane[index].powi(2)))
            }
            Measure::Time | Measure::Ratio => true,
        };
        if !matters {
            severities[index] = 0.0;
        }
    }
}
