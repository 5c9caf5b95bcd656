//! Scores an asset's readings with its present model and limits, and keeps their statistics.

use serde::{Deserialize, Serialize};

use super::evidence::{ADDED, BLANK, FOREST, JOINT, Lane, Peaks, VALUE, WIDTH};
use super::findings::{CALM, Findings, strongest};
use super::input::clock::Step;
use super::input::tags::{Tag, TagTable};
use super::input::window::Window;
use super::ladder::{BLOCK_SECONDS, Ladder, Moment, Standing};
use super::learner::Statistics;
use super::limits::{Calibration, Ceilings, Gauge};
use super::model::expectation::{Expected, Input};
use super::model::lags::Lags;
use super::model::source::Calendar;
use super::model::{FEATURES, Model, SMOOTHING};
use super::rows::Rows;
use super::{Detection, Time};
use crate::detectors::Detector;

/// The readings whose expected values are kept, for explanations.
const EXPLAINED: usize = 64;
/// The channels over all tags say nothing for this many readings after a tag was beyond its own
/// limits. They would only repeat that.
const ECHO: u32 = 32;
/// They look past what has crept in over this many seconds, which is the slow channels' to judge.
const CREEP_SECONDS: f32 = 6.0 * 3_600.0;
/// A value counts as straying, for a tag's direction and least deviation, from this surprise on.
const STRAYING: f32 = 3.5;
/// Limits are computed again after each block, unless they are newer than this many readings.
const FRESH: u64 = 12;
/// Of two models, one is much better if it leaves this share of the other's noise.
const MUCH_BETTER: f32 = 0.6;

/// What the alarm book knows that bears on scoring.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Detection,
    /// For each tag. Either may be shorter than the tags.
    pub standings: &'a [Standing],
    pub ceilings: &'a [Ceilings],
    /// The severity over all tags that known patterns allow.
    pub joint_ceiling: f32,
}

impl Context<'_> {
    fn is_clear(&self, tag: usize) -> bool {
        self.standings.get(tag).is_none_or(|&standing| standing == Standing::Clear)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Monitor {
    pub model: Model,
    pub ladder: Ladder,
    pub gauges: Vec<Gauge>,
    /// Readings since the gauges were computed.
    stale: u64,
    echo: u32,
    /// Each tag's mean surprise: quick, which the forest takes, and slow.
    pub smoothed: Vec<[f32; 2]>,
    /// The slow mean of the forest's score, less its usual one.
    creep: f32,
    /// The expected values of the latest readings.
    pub recent: Rows,
    pub path_length: f32,
    #[serde(skip)]
    pub expected: Vec<Expected>,
    #[serde(skip)]
    pub findings: Findings,
    #[serde(skip)]
    closed_block: bool,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Debug, Clone, Default)]
struct Scratch {
    inputs: Vec<Option<Input>>,
    features: Vec<f32>,
    row: Vec<f32>,
}

impl Monitor {
    /// Starts with an asset's first model, and learns the readings in its window.
    pub fn start(
        model: Model,
        window: &Window,
        latest: Step,
        statistics: &mut Statistics,
        context: Context,
    ) -> Self {
        let mut monitor = Self {
            path_length: model.usual_path_length,
            model,
            ladder: Ladder::default(),
            gauges: Vec::new(),
            stale: 0,
            echo: 0,
            smoothed: Vec::new(),
            creep: 0.0,
            recent: Rows::default(),
            expected: Vec::new(),
            findings: Findings::default(),
            closed_block: false,
            scratch: Scratch::default(),
        };
        let mut lags = Lags::default();
        for (step, values) in window.readings(latest) {
            lags.advance(values, &step, &monitor.model.expectations.profiles);
            monitor.expect(values, &lags, step.time, context.settings);
            // The model was trained on these readings, so new ones will fit it less well.
            for (tag, expected) in monitor.expected.iter_mut().enumerate() {
                let prediction = monitor.model.expectations.prediction(tag);
                expected.residual *= prediction.map_or(1.0, |prediction| prediction.optimism);
            }
            monitor.climb(values, &[], &step, context);
            monitor.ladder.lanes[0][FOREST] = f32::NAN;
            monitor.remember(statistics, &step, |lane| lane == 0 || context.is_clear(lane - 1));
        }
        statistics.flush(latest.age);
        monitor.calibrate(statistics, &latest, context);
        monitor
    }

    /// Lets a new model take over.
    pub fn replace_model(&mut self, model: Model, statistics: &mut Statistics) {
        let old = std::mem::replace(&mut self.model, model).expectations;
        let new = &self.model.expectations;
        for tag in 0..new.predictions.len() {
            let (Some(old), Some(new)) = (old.prediction(tag), new.prediction(tag)) else {
                continue;
            };
            if (new.noise / old.noise).min(old.noise / new.noise) < MUCH_BETTER {
                statistics.rescale(1 + tag, new.noise / old.noise);
                self.ladder.restart(tag);
            }
            // History holds only what went beyond the offsets, so it never saw what they covered.
            statistics.widen(1 + tag, new.uncovered(old));
        }
        if old.profiles.len() != new.profiles.len() {
            statistics.retract(0, f64::MIN);
        }
        self.ladder.interrupt();
    }

    /// Scores the next reading and forms its findings. Returns the forest's score.
    pub fn score(
        &mut self,
        tags: &mut TagTable,
        lags: &Lags,
        step: &Step,
        context: Context,
    ) -> f32 {
        self.expect(&tags.values, lags, step.time, context.settings);
        if self.hide_harmless(tags) {
            self.expect(&tags.values, lags, step.time, context.settings);
        }
        let score = self.climb(&tags.values, &tags.held, step, context);
        self.gauges.resize(self.ladder.lanes.len(), Gauge::OPEN);
        self.findings.form(&self.ladder.lanes, &self.gauges, &tags.all, &self.model.expectations);

        let unusual = self.findings.tags.iter().any(|tag| tag.unusual || tag.slow.severity > 1.0);
        self.echo = if unusual { ECHO } else { self.echo.saturating_sub(1) };
        let mut whole = [0.0; WIDTH];
        if let Some(threshold) = self.model.threshold {
            let usual = self.model.forest.score_of(self.model.usual_path_length);
            whole[FOREST] = 1.0 + (score - threshold) / (threshold - usual).max(0.01);
            self.findings.mute();
        } else if self.echo == 0 {
            whole = self.gauges[0].severities(&self.ladder.lanes[0], &self.gauges[0].normal);
            whole = whole.map(|severity| severity / context.joint_ceiling);
        }
        if strongest(&whole) > self.findings.severity {
            self.findings.add_whole(whole, self.most_surprising(&tags.all));
        }
        score
    }

    fn expect(&mut self, values: &[f32], lags: &Lags, time: Time, settings: &Detection) {
        let calendar = || Calendar::at(time, settings.time_zone.as_ref());
        let (inputs, expected) = (&mut self.scratch.inputs, &mut self.expected);
        self.model.expectations.expect(values, lags, calendar, inputs, expected);
    }

    fn surprise(&self, tag: usize) -> f32 {
        let prediction = self.model.expectations.prediction(tag);
        prediction.map_or(f32::NAN, |prediction| prediction.surprise(self.expected[tag].residual))
    }

    /// Hides the values that stray in ways that their rules call harmless, so that they disturb
    /// nothing and are not learned. Says whether there were any.
    fn hide_harmless(&self, tags: &mut TagTable) -> bool {
        let mut hidden = false;
        for (index, (tag, x)) in tags.all.iter().zip(&mut tags.values).enumerate() {
            let deviation = *x - self.expected[index].value;
            if tag.has_leeway() && self.surprise(index).abs() > STRAYING && !tag.matters(deviation)
            {
                *x = f32::NAN;
                hidden = true;
            }
        }
        hidden
    }

    /// Computes all channels of a reading whose expectations are known. Returns the forest's score.
    fn climb(&mut self, values: &[f32], held: &[bool], step: &Step, context: Context) -> f32 {
        let expectations = &self.model.expectations;
        let moment = Moment { step, values, held, expected: &self.expected, expectations };
        self.closed_block = self.ladder.advance(&moment, &self.gauges, context.standings);
        self.scratch.row.clear();
        self.scratch.row.extend(self.expected.iter().map(|expected| expected.value));
        self.recent.push(&self.scratch.row, EXPLAINED);

        // The joint distance is the root mean square of the tags' surprises and of their means,
        // which are brought to the same spread.
        self.smoothed.resize(values.len(), [0.0; 2]);
        let creeping =
            if self.echo > 0 { 0.0 } else { (step.seconds / CREEP_SECONDS).min(SMOOTHING / 8.0) };
        let (mut squares, mut count) = (0.0, 0.0);
        for tag in (0..values.len()).filter(|&tag| held.get(tag) != Some(&true)) {
            let surprise = self.surprise(tag);
            if !surprise.is_nan() && self.is_lively(tag) {
                let [quick, slow] = &mut self.smoothed[tag];
                *quick += SMOOTHING * (surprise - *quick);
                *slow += creeping * (surprise - *slow);
                let beyond = |x: f32| x - x.clamp(slow.min(0.0), slow.max(0.0));
                squares += beyond(surprise).powi(2) + beyond(*quick).powi(2) / SMOOTHING;
                count += 2.0;
            }
        }
        self.path_length = self.isolate();
        let forest = &self.model.forest;
        let score = forest.score_of(self.path_length);
        self.creep +=
            creeping * (score - forest.score_of(self.model.usual_path_length) - self.creep);

        let gauge = self.gauges.first().unwrap_or(&Gauge::OPEN);
        self.ladder.follow_whole(FOREST, score - self.creep.max(0.0), gauge);
        self.ladder.follow_whole(JOINT, f32::sqrt(squares / count), gauge);
        let known = &values[..self.model.expectations.profiles.len()];
        for (channel, detector) in (ADDED..).zip(&self.model.added) {
            let score = detector.as_ref().map_or(f32::NAN, |detector| detector.score(known));
            self.ladder.follow_whole(channel, score, gauge);
        }
        score
    }

    fn is_lively(&self, tag: usize) -> bool {
        self.model.expectations.profile(tag).is_some_and(|profile| profile.distinct > 2)
    }

    /// The forest's mean path length for the reading whose expectations are known.
    fn isolate(&mut self) -> f32 {
        let mut features = std::mem::take(&mut self.scratch.features);
        features.clear();
        for tag in 0..self.model.forest.features() / FEATURES {
            let surprise = self.surprise(tag);
            features.extend([
                surprise,
                if surprise.is_nan() { surprise } else { self.smoothed[tag][0] },
            ]);
        }
        let known = features.iter().any(|x| !x.is_nan());
        let model = &self.model;
        let length =
            if known { model.forest.path_length(&features) } else { model.usual_path_length };
        self.scratch.features = features;
        length
    }

    fn most_surprising(&self, tags: &[Tag]) -> usize {
        let size = |tag: usize| {
            let [quick, slow] = self.smoothed[tag];
            let size = (quick - slow).abs() + 0.25 * self.surprise(tag).abs();
            if size.is_nan() || tags[tag].is_ignored() || tags[tag].is_input() {
                -1.0
            } else {
                size
            }
        };
        (0..tags.len()).max_by(|&a, &b| size(a).total_cmp(&size(b))).unwrap_or(0)
    }

    /// Scores a reading that is out of order, and changes no mean: those belong to another time.
    /// Returns the score and the severity of each tag's value.
    pub fn glance(
        &mut self,
        values: &[f32],
        lags: &Lags,
        time: Time,
        settings: &Detection,
    ) -> (f32, Vec<f32>) {
        self.expect(values, lags, time, settings);
        let severity = |(tag, &x): (usize, &f32)| {
            let gauge = self.gauges.get(1 + tag).unwrap_or(&Gauge::OPEN);
            let mut lane: Lane = BLANK;
            lane[VALUE] = x;
            gauge.severities(&lane, &gauge.allowed)[VALUE]
        };
        let severities = values.iter().enumerate().map(severity).collect();
        let length = self.isolate();
        (self.model.forest.score_of(length), severities)
    }

    pub fn is_near_limits(&self, tag: usize) -> bool {
        let near = |(gauge, lane): (&Gauge, &Lane)| {
            strongest(&gauge.severities(lane, &gauge.normal)) > CALM
        };
        self.gauges.get(1 + tag).zip(self.ladder.lanes.get(1 + tag)).is_some_and(near)
    }

    /// How far some peaks of a tag go, as a multiple of its normal limits.
    pub fn excess(&self, tag: usize, peaks: &Peaks) -> f32 {
        let gauge = &self.gauges[1 + tag];
        let severity = |lane| strongest(&gauge.severities(lane, &gauge.normal));
        severity(&peaks.low).max(severity(&peaks.high))
    }

    /// Widens the limits of all tags to their ceilings.
    pub fn apply(&mut self, ceilings: &[Ceilings]) {
        self.gauges[1..]
            .iter_mut()
            .zip(ceilings)
            .for_each(|(gauge, ceilings)| gauge.apply(ceilings));
    }

    /// The range that a tag's values are expected in, whatever the other tags are.
    pub fn value_range(&self, tag: usize) -> [f32; 2] {
        self.gauges.get(1 + tag).unwrap_or(&Gauge::OPEN).range(VALUE, 1.0)
    }

    /// Learns the reading that was just scored, from the tags that were normal in it.
    /// Nothing is abnormal before the asset is `judging`.
    pub fn learn(
        &mut self,
        statistics: &mut Statistics,
        step: &Step,
        judging: bool,
        context: Context,
    ) {
        let calm =
            self.echo == 0 && context.standings.iter().all(|&standing| standing == Standing::Clear);
        let normal = |lane: usize| match lane.checked_sub(1) {
            _ if !judging => true,
            Some(tag) => context.is_clear(tag) && !self.findings.tags[tag].unusual,
            None => calm && strongest(&self.findings.whole) * context.joint_ceiling <= 1.0,
        };
        self.remember(statistics, step, normal);
        self.stale += 1;
        if self.stale >= statistics.pace() || self.closed_block && self.stale >= FRESH {
            self.calibrate(statistics, step, context);
        }
    }

    fn remember(&self, statistics: &mut Statistics, step: &Step, normal: impl Fn(usize) -> bool) {
        statistics.learn(&self.ladder.lanes, &normal, step.age);
        if self.closed_block {
            statistics.learn_block(&self.ladder.lanes, &normal, step.age);
        }
    }

    /// Computes the limits afresh, but for those of tags that are in alarm.
    pub fn calibrate(&mut self, statistics: &Statistics, step: &Step, context: Context) {
        let calibration = Calibration {
            statistics,
            expectations: &self.model.expectations,
            ceilings: context.ceilings,
            settings: context.settings,
            age: step.age,
            intervals: [step.interval, step.interval.max(BLOCK_SECONDS)],
        };
        let known = self.gauges.len();
        self.gauges.resize(
            1 + calibration.expectations.profiles.len().max(known.saturating_sub(1)),
            Gauge::OPEN,
        );
        self.gauges[0] = calibration.of_whole();
        for (tag, gauge) in self.gauges[1..].iter_mut().enumerate() {
            if context.is_clear(tag) || 1 + tag >= known {
                *gauge = calibration.of_tag(tag);
            } else {
                gauge.loosen(self.stale as f32);
            }
        }
        self.stale = 0;
    }

    /// Starts a tag's running means afresh, before a time in which nothing is expected of it.
    pub fn restart(&mut self, tag: usize) {
        self.ladder.restart(tag);
        if let Some(smoothed) = self.smoothed.get_mut(tag) {
            *smoothed = [0.0; 2];
        }
    }

    /// Drops what is known of a tag whose values have changed their meaning.
    pub fn forget(&mut self, tag: usize) {
        self.model.expectations.forget(tag);
        self.ladder.forget(tag);
        if let Some(gauge) = self.gauges.get_mut(1 + tag) {
            *gauge = Gauge::OPEN;
        }
    }
}
