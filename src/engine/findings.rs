//! From a reading's channels to how strange each tag is, and which is to blame.

use super::evidence::*;
use super::input::tags::Tag;
use super::limits::Gauge;
use super::model::expectation::Expectations;

/// A tag is calm below this severity.
pub const CALM: f32 = 0.85;
/// Severity stops here. A tag that never varied would otherwise show billions when it moves.
const HIGHEST_SEVERITY: f32 = 100.0;
/// A tag keeps this share of the blame for its residual when a witness clears it.
const CLEARED: f32 = 0.3;
/// It keeps this share when nothing shows that it has itself moved.
const UNMOVED: f32 = 0.35;
const JUMP: f32 = 0.4;
/// Its level has moved at this share of its limit.
const MOVED: f32 = 0.6;
/// A tag is the echo of one that is this many times as much to blame.
const ECHO: f32 = 1.2;

/// The channels that need no expectation have this share.
const OWN: f32 = 0.6;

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

    /// Whether its value has gone the way of its residual, or has jumped or grown restless: from 0 to 1.
    fn has_moved(&self) -> f32 {
        let residual: f32 =
            [SHORT, MEDIUM, LONG, WEAR].iter().map(|&channel| self.severities[channel]).sum();
        let along = self.severities[LEVEL] * residual.signum() / MOVED;
        along
            .max(strongest(&self.severities[STEP..=DWELL]))
            .max(self.severities[SHIFT].abs())
            .min(1.0)
    }

    /// Sets its weights and urgencies, given its `guilt` for its residual.
    fn weigh(&mut self, lane: &Lane, gauge: &Gauge, guilt: f32, idle_share: f32, together: bool) {
        let moved = UNMOVED + (1.0 - UNMOVED) * self.has_moved();
        let mut strengths = [Strength::default(); 2];
        for (index, channel) in CHANNELS.iter().enumerate() {
            let severity = self.severities[index].abs().min(HIGHEST_SEVERITY);
            let (share, moved) = match index {
                _ if channel.of_residual => (guilt, moved),
                SHIFT if together => (0.1 * OWN, 1.0),
                IDLE => (idle_share, 1.0),
                _ => (OWN, 1.0),
            };
            let distance = (lane[index] - gauge.centre[index]).abs();
            let size = match channel.measure {
                Measure::Position | Measure::Jump => distance,
                Measure::Liveliness => lane[index].max(distance).powi(2),
                Measure::Time | Measure::Ratio => f32::INFINITY,
            };
            let urgency = (severity * share * channel.urgency).min(size / gauge.material);
            let strength = &mut strengths[usize::from(index >= FAST)];
            *strength =
                strength.max(Strength { severity, weight: severity * share * moved, urgency });
        }
        [self.fast, self.slow] = strengths;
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
pub fn strongest(severities: &[f32]) -> f32 {
    severities.iter().fold(0.0, |most, x| if x.abs() > most { x.abs() } else { most })
}

impl Findings {
    /// Holds each lane to its gauge.
    pub fn form(&mut self, lanes: &[Lane], gauges: &[Gauge], tags: &[Tag], model: &Expectations) {
        self.tags.clear();
        for (tag, lane) in lanes[1..].iter().enumerate() {
            let gauge = gauges.get(1 + tag).unwrap_or(&Gauge::OPEN);
            let mut severities = gauge.severities(lane, &gauge.normal);
            let unusual = strongest(&severities[..FAST]) > 1.0;
            if strongest(&severities) > 0.5 * CALM {
                severities = gauge.severities(lane, &gauge.allowed);
                if tags[tag].has_leeway() {
                    excuse(&mut severities, lane, gauge, &tags[tag]);
                }
            }
            let strength = |severities: &[f32]| {
                let severity = strongest(severities).min(HIGHEST_SEVERITY);
                Strength { severity, weight: severity, urgency: 0.0 }
            };
            let (fast, slow) = (strength(&severities[..FAST]), strength(&severities[FAST..]));
            self.tags.push(Finding { severities, fast, slow, unusual, breach: None });
        }
        self.whole = [0.0; WIDTH];
        self.severity = self.tags.iter().fold(0.0, |most, tag| tag.fast.severity.max(most));
        self.wear = self.tags.iter().fold(0.0, |most, tag| tag.slow.severity.max(most));
        if self.severity.max(self.wear) > CALM {
            self.blame(lanes, gauges, model);
        }
    }

    /// A fault in one tag shows in the residual of every tag that is predicted from it. The blame
    /// goes to the tag that has itself moved, and that no witness clears.
    fn blame(&mut self, lanes: &[Lane], gauges: &[Gauge], model: &Expectations) {
        let guilt = witnessed(lanes, gauges, &self.tags, model);
        // Tags that jump together are a changeover or a dropout, and no fault of one of them.
        let jumps = |finding: &&Finding| {
            finding.severities[SHIFT].abs().max(finding.severities[STEP].abs()) > JUMP
        };
        let together = self.tags.iter().filter(jumps).count() > 1;
        for (tag, finding) in self.tags.iter_mut().enumerate() {
            if finding.fast.severity.max(finding.slow.severity) > 0.5 * CALM {
                let is_switch = model.profile(tag).is_some_and(|profile| profile.is_switch());
                let idle_share = match model.evidence(tag) {
                    // Many tags follow a duty cycle, and the switch is what to look at.
                    _ if is_switch => 2.0,
                    Some(Evidence::Relation) => 0.1,
                    _ => OWN,
                };
                finding.weigh(&lanes[1 + tag], &gauges[1 + tag], guilt[tag], idle_share, together);
            }
        }
        // A tag that is less to blame than one that it is tied to is only the echo of that one.
        let weights: Vec<_> =
            self.tags.iter().map(|tag| tag.fast.weight.max(tag.slow.weight)).collect();
        for tag in 0..self.tags.len() {
            for (other, _) in model.predictors(tag) {
                let lesser =
                    &mut self.tags[if weights[tag] < weights[other] { tag } else { other }];
                if ECHO * weights[tag].min(weights[other]) < weights[tag].max(weights[other]) {
                    lesser.fast.urgency = 0.0;
                    lesser.slow.urgency = 0.0;
                }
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

    /// The flagged tag that is most to blame.
    pub fn cause(&self) -> Option<usize> {
        let flagged = (0..self.tags.len()).rev().filter(|&tag| self.tags[tag].fast.severity > 1.0);
        flagged.max_by(|&a, &b| self.tags[a].fast.weight.total_cmp(&self.tags[b].fast.weight))
    }
}

/// Each tag's share of the blame for its own residual.
///
/// If tag j were really off by r, a tag i that is predicted from it with gain g would be off by
/// -g·r. Where that would be plain to see and is not there, i is a witness that j is sound.
fn witnessed(
    lanes: &[Lane],
    gauges: &[Gauge],
    found: &[Finding],
    model: &Expectations,
) -> Vec<f32> {
    let mut guilt = vec![1.0_f32; found.len()];
    for witness in 0..found.len() {
        for (tag, gain) in model.predictors(witness) {
            let severity = |&channel: &usize| found[tag].severities[channel].abs();
            let channels = [RESIDUAL, SHORT, MEDIUM, LONG, WEAR].into_iter();
            let channel =
                channels.max_by(|a, b| severity(a).total_cmp(&severity(b))).unwrap_or(SHORT);
            let implied = -gain * lanes[1 + tag][channel];
            let limit = gauges[1 + witness].normal[usize::from(implied > 0.0)][channel];
            if implied.abs() > limit && !lanes[1 + witness][channel].is_nan() {
                let borne_out = lanes[1 + witness][channel] / implied;
                guilt[tag] = guilt[tag].min((CLEARED + 2.0 * borne_out).max(CLEARED));
            }
        }
    }
    guilt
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
