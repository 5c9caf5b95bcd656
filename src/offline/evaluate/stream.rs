//! The streaming engine on labelled history, at several sensitivities.

use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;

use super::history::{Settings, is_raised};
use super::{Confusion, Costs, Criteria, Error, History, Ranking, Sweep};
use crate::detectors::quantile;
use crate::engine::{Detection, Time};
use crate::offline::Progress;
use crate::offline::progress::Task;
use crate::offline::replay::Replay;

const DAY_SECONDS: f64 = 86_400.0;
/// The false-alarm budgets that are tried: from one an hour to one in ten years.
const BUDGET_HOURS: [u64; 6] = [1, 24, 7 * 24, 30 * 24, 365 * 24, 3_650 * 24];
/// The thresholds that are tried where the forest's score alone decides.
const SCORE_THRESHOLDS: [f32; 7] = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8];
/// Readings between two updates of the progress bar.
const PROGRESS_STEP: usize = 1_024;

/// How the engine did on labelled history.
#[derive(Debug, Clone)]
pub struct Backtest {
    /// What it was measured by.
    pub criteria: Criteria,
    /// How it did with the settings as they are.
    pub configured: Trial,
    /// How well its readings' severity ranks the anomalies, with those settings.
    pub ranking: Ranking,
    /// What each level of severity would flag.
    pub sweep: Sweep,
    /// The key of the setting that was varied, within `[detection]`.
    pub setting: &'static str,
    /// How it did at each value of that setting, the most sensitive first.
    pub trials: Vec<Trial>,
}

/// One run of the engine. Readings that it only learned from are not counted.
#[derive(Debug, Clone, Default)]
pub struct Trial {
    /// The varied setting's value, as one would write it.
    pub value: String,
    /// The same as a number: days of budget, or a score.
    pub position: f64,
    /// How the readings with a process or sensor alarm active agree with the labels.
    pub readings: Confusion,
    /// The events: unbroken runs of an asset's readings that are labelled as anomalies.
    pub events: usize,
    /// For each event that had an alarm active, the seconds until it had, in ascending order.
    pub delays: Vec<f32>,
    /// The alarms that touched no event.
    pub false_alarms: usize,
    /// The drift alarms raised, which count neither for nor against.
    pub drift_alarms: usize,
    /// The days that were watched, summed over the assets.
    pub days: f64,
}

impl Trial {
    /// The median delay in seconds; NaN if no event was found.
    pub fn median_delay(&self) -> f64 {
        quantile(&self.delays, 0.5).into()
    }

    /// False alarms a day, for one asset.
    pub fn false_alarms_a_day(&self) -> f64 {
        self.false_alarms as f64 / self.days
    }

    /// The cost of its false alarms and missed events.
    pub fn cost(&self, costs: Costs) -> f64 {
        costs.of(self.false_alarms, self.events - self.delays.len())
    }
}

impl Backtest {
    /// The cheapest trial. Of equals, it is the settings as they are, or else the nearest to them.
    pub fn cheapest(&self) -> &Trial {
        let distance = |trial: &Trial| (trial.position / self.configured.position).ln().abs();
        let order = |a: &&Trial, b: &&Trial| {
            let [first, second] = [a, b].map(|trial| trial.cost(self.criteria.costs));
            first.total_cmp(&second).then(distance(a).total_cmp(&distance(b)))
        };
        [&self.configured].into_iter().chain(&self.trials).min_by(order).unwrap_or(&self.configured)
    }
}

/// Runs the engine over `history` with each asset's `settings`, then again at other sensitivities.
/// Those are false-alarm budgets, or score thresholds if the settings flag by score.
pub fn backtest(
    history: &History,
    settings: impl Fn(&str) -> Arc<Detection> + Send + Sync + 'static,
    criteria: Criteria,
    progress: Progress,
) -> Result<Backtest, Error> {
    criteria.check()?;
    if history.entries.iter().all(|entry| entry.label.is_none()) {
        return Err(Error::NoLabels);
    }
    let settings: Settings = Arc::new(settings);
    let first = settings(&history.assets[0]);
    let by_score = first.score_threshold.is_some() || first.contamination.is_some();
    let mut levels = vec![Level::Configured];
    if by_score {
        levels.extend(SCORE_THRESHOLDS.map(Level::Score));
    } else {
        levels.extend(BUDGET_HOURS.map(|hours| Level::Budget(Duration::from_hours(hours))));
    }
    let task = progress.start("Backtesting", (levels.len() * history.entries.len()) as u64);
    let by_asset = history.by_asset();
    let run = |level: Level| {
        let outcomes = run(history, &level.apply(&settings), &task)?;
        let mut trial = level.trial(&first);
        by_asset
            .iter()
            .for_each(|places| trial.count(places.iter().filter_map(|&place| outcomes[place])));
        trial.delays.sort_unstable_by(f32::total_cmp);
        let severities = outcomes.iter().flatten().filter(|_| level == Level::Configured);
        Ok((trial, severities.map(|outcome| (outcome.severity, outcome.label)).collect::<Vec<_>>()))
    };
    let mut runs = levels.into_par_iter().map(run).collect::<Result<Vec<_>, Error>>()?;
    let (configured, severities) = runs.remove(0);
    if severities.is_empty() {
        return Err(Error::TooShort);
    }
    let sweep = Sweep::new(severities);
    Ok(Backtest {
        criteria,
        configured,
        ranking: sweep.ranking(&criteria),
        sweep,
        setting: if by_score { "score_threshold" } else { "false_alarm_every" },
        trials: runs.into_iter().map(|(trial, _)| trial).collect(),
    })
}

/// A sensitivity to run the engine at.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Configured,
    Budget(Duration),
    Score(f32),
}

impl Level {
    fn apply(self, settings: &Settings) -> Settings {
        let settings = settings.clone();
        Arc::new(move |asset| {
            let mut detection = Detection::clone(&settings(asset));
            match self {
                Self::Configured => {}
                Self::Budget(every) => detection.false_alarm_every = every,
                Self::Score(score) => {
                    (detection.score_threshold, detection.contamination) = (Some(score), None)
                }
            }
            Arc::new(detection)
        })
    }

    /// A trial with its value, and nothing counted yet.
    fn trial(self, configured: &Detection) -> Trial {
        let (value, position) = match self {
            Self::Configured => {
                let level = configured
                    .score_threshold
                    .map_or(Self::Budget(configured.false_alarm_every), Self::Score);
                ("as set".to_owned(), level.trial(configured).position)
            }
            Self::Budget(every) => {
                let days = every.as_secs_f64() / DAY_SECONDS;
                (if days < 1.0 { format!("{:.0}h", days * 24.0) } else { format!("{days}d") }, days)
            }
            Self::Score(score) => (score.to_string(), score.into()),
        };
        Trial { value, position, ..Trial::default() }
    }
}

/// A scored reading that has a label.
#[derive(Clone, Copy)]
struct Outcome {
    time: Time,
    label: bool,
    severity: f32,
    raised: bool,
    drift: bool,
}

fn run(history: &History, settings: &Settings, task: &Task) -> Result<Vec<Option<Outcome>>, Error> {
    let mut replay = Replay::new(history.engine(settings));
    let mut outcomes = Vec::with_capacity(history.entries.len());
    for entries in history.entries.chunks(PROGRESS_STEP) {
        for entry in entries {
            let verdict = replay.handle_reading(&history.reading(entry), |_| {})?;
            let (severity, raised, drift) = (verdict.severity, is_raised(&verdict), verdict.drift);
            let outcome = |label| Outcome { time: entry.time, label, severity, raised, drift };
            outcomes.push(verdict.score.and(entry.label).map(outcome));
        }
        task.advance(entries.len() as u64);
    }
    Ok(outcomes)
}

impl Trial {
    /// Adds one asset's outcomes.
    fn count(&mut self, outcomes: impl Iterator<Item = Outcome>) {
        let outcomes: Vec<_> = outcomes.collect();
        let runs = |of: fn(&Outcome) -> bool| {
            outcomes.chunk_by(move |a, b| of(a) == of(b)).filter(move |run| of(&run[0]))
        };
        for event in runs(|outcome| outcome.label) {
            self.events += 1;
            let first = event.iter().find(|outcome| outcome.raised);
            self.delays
                .extend(first.map(|first| first.time.seconds_since(event[0].time).max(0.0) as f32));
        }
        self.false_alarms += runs(|outcome| outcome.raised)
            .filter(|alarm| alarm.iter().all(|outcome| !outcome.label))
            .count();
        self.drift_alarms += runs(|outcome| outcome.drift).count();
        let seconds: f64 =
            outcomes.windows(2).map(|pair| pair[1].time.seconds_since(pair[0].time).max(0.0)).sum();
        self.days += seconds / DAY_SECONDS;
        self.readings.extend(outcomes.iter().map(|outcome| (outcome.raised, outcome.label)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_delays_and_false_alarms_are_counted() {
        let labels = "..###...##....#.";
        let raised = "#...###....##.#.";
        let outcomes =
            (0..).zip(labels.bytes().zip(raised.bytes())).map(|(hour, (label, raised))| Outcome {
                time: Time::from_micros(hour * 3_600_000_000),
                label: label == b'#',
                severity: 0.0,
                raised: raised == b'#',
                drift: false,
            });
        let mut trial = Trial::default();
        trial.count(outcomes);
        assert_eq!(
            (trial.events, &trial.delays[..], trial.false_alarms),
            (3, &[7_200.0, 0.0][..], 2)
        );
        assert_eq!(trial.readings, Confusion { found: 2, missed: 4, false_flags: 5, passed: 5 });
        assert_eq!(trial.false_alarms_a_day(), 3.2);
        assert_eq!(trial.cost(Costs { false_alarm: 1.0, miss: 10.0 }), 12.0);
    }
}
