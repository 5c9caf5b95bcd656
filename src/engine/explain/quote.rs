//! The one number that best shows what is wrong with a tag, taken from its readings.

use super::wording::{against, duration, rounded, tidy};
use crate::engine::evidence::*;
use crate::engine::findings::Finding;
use crate::engine::input::signal::Kind;
use crate::engine::input::tags::Tag;
use crate::engine::input::window::Window;
use crate::engine::limits::Gauge;
use crate::engine::monitor::Monitor;
use crate::engine::{Contribution, Evidence, Statistic, Time};
use crate::numeric::mean;

/// A mean is only just beyond its limit when it is flagged, so the limit would say little. It is
/// compared with this share of the limit, which is the range that it usually keeps to.
const USUAL: f32 = 0.6;

/// The channels in the order in which they are quoted: the plainest first.
const FAST_ORDER: [usize; FAST] =
    [DWELL, RESIDUAL, VALUE, SHORT, MEDIUM, LONG, LEVEL, STEP, SHIFT, ACTIVITY, NOISE, LONG_NOISE];
const SLOW_ORDER: [usize; SLOW] = [WEAR, IDLE, CYCLE, SCATTER];

pub struct Quote {
    pub sentence: String,
    pub contribution: Contribution,
}

/// A statistic of some readings, and its expected range, both as converted values.
struct Figure {
    statistic: Statistic,
    value: f32,
    expected: [f32; 2],
    times: [Time; 2],
    /// The words between the tag's name and the numbers, and those after the numbers.
    verb: &'static str,
    rider: String,
}

impl Figure {
    /// How far it is from the middle of its range, in half widths: above 1 is outside.
    fn excess(&self) -> f32 {
        let [low, high] = self.expected;
        (2.0 * self.value - low - high).abs() / (high - low).max(f32::MIN_POSITIVE)
    }
}

/// One tag's readings.
struct Log<'a> {
    monitor: &'a Monitor,
    window: &'a Window,
    gauge: &'a Gauge,
    tag: usize,
}

impl Quote {
    pub fn of(
        monitor: &Monitor,
        window: &Window,
        tag: &Tag,
        index: usize,
        finding: &Finding,
        slow: bool,
    ) -> Self {
        let log = Log { monitor, window, gauge: &monitor.gauges[1 + index], tag: index };
        let slow_order = SLOW_ORDER.into_iter().filter(|_| slow);
        let mut order: Vec<_> = slow_order.chain(FAST_ORDER).collect();
        let severity = |channel: usize| finding.severities[channel].abs();
        // A tag that has calmed down may still be in alarm, and is quoted by what is left.
        let least =
            finding.fast.severity.max(if slow { finding.slow.severity } else { 0.0 }).min(1.0);
        // Where the channels that fired give no number that is plainly out, one near its limit may.
        // A switch that has overstayed is best told so, whichever channel noticed.
        let size = |channel: usize| if channel == DWELL { 1.0 } else { severity(channel) };
        order.retain(|&channel| size(channel) >= least.min(USUAL));
        order.sort_by_key(|&channel| size(channel) < least);
        let figures = order.into_iter().filter_map(|channel| log.figure(channel));
        // The mean of angles is no angle that anyone could look up.
        let quotable =
            |figure: &Figure| tag.signal.kind != Kind::Angle || figure.statistic != Statistic::Mean;
        match figures.filter(quotable).find(|figure| figure.excess() > 1.0) {
            Some(figure) => Self::of_figure(tag, &figure),
            None => Self::of_reading(tag, &log),
        }
    }

    fn of_figure(tag: &Tag, figure: &Figure) -> Self {
        let &Figure { mut statistic, value, expected, times: [from, to], verb, ref rider } = figure;
        let (mut number, mut range) = (f64::from(value), expected.map(f64::from));
        if matches!(statistic, Statistic::Value | Statistic::Mean) {
            number = tidy(tag.unconvert(value), value);
            range = tag.unconvert_range(expected);
            if tag.signal.kind == Kind::Angle {
                let turns = number.rem_euclid(360.0) - number;
                number += turns;
                range = range.map(|x| x + turns);
            }
        }
        let mut name = tag.name.to_string();
        if tag.signal.kind == Kind::Counter {
            name += " per second";
            statistic = Statistic::Rate;
        }
        let numbers = match statistic {
            Statistic::Duration => {
                format!(
                    "{}, expected {} to {}",
                    duration(number),
                    duration(range[0]),
                    duration(range[1])
                )
            }
            _ => against(number, range),
        };
        let tag = tag.name.clone();
        let contribution = Contribution {
            tag,
            statistic,
            value: Some(number),
            from,
            to,
            expected: Some(range),
            share: 1.0,
        };
        Self { sentence: format!("{name} {verb}{numbers}{rider}"), contribution }
    }

    fn of_reading(tag: &Tag, log: &Log) -> Self {
        let time = log.window.stamps.back().map(|stamp| stamp.time).unwrap_or_default();
        let measured = tag.signal.kind != Kind::State && tag.sensor.last.is_finite();
        let value = measured.then_some(tag.sensor.last);
        let noise = log.monitor.model.expectations.prediction(log.tag).map_or(0.0, |tag| tag.noise);
        let shown = value.map(|x| format!(" {}", rounded(x, noise.into()))).unwrap_or_default();
        let sentence = format!("{}{shown} leads an unusual combination of tags", tag.name);
        let (tag, statistic) = (tag.name.clone(), Statistic::Reading);
        let contribution = Contribution {
            tag,
            statistic,
            value,
            from: time,
            to: time,
            expected: None,
            share: 1.0,
        };
        Self { sentence, contribution }
    }
}

fn mean_step(values: impl Iterator<Item = f32> + Clone) -> f32 {
    mean(values.clone().zip(values.skip(1)).map(|(a, b)| (a - b).abs()))
}

impl Log<'_> {
    fn figure(&self, channel: usize) -> Option<Figure> {
        let figure = match channel {
            VALUE => self.position(1, self.gauge.range(VALUE, 1.0), ""),
            LEVEL => self.position(10, self.gauge.range(LEVEL, 0.9), ""),
            RESIDUAL => self.departure(1, RESIDUAL),
            SHORT | MEDIUM | LONG => {
                let lengths = [(4, SHORT), (8, SHORT), (16, channel), (32, channel), (64, channel)];
                let figures = lengths.map(|(readings, channel)| self.departure(readings, channel));
                let blocks = (channel == LONG).then(|| self.blocks(1, LONG)).flatten();
                let figures =
                    figures.into_iter().chain(blocks).filter(|figure| figure.excess() > 1.0);
                figures.max_by(|a, b| a.excess().total_cmp(&b.excess()))?
            }
            STEP | SHIFT => self.jump(channel)?,
            ACTIVITY => self.fluctuation(),
            NOISE | LONG_NOISE => self.unrest(channel),
            DWELL => self.dwell()?,
            WEAR => self.blocks(usize::MAX, WEAR)?,
            IDLE => self.idle()?,
            CYCLE => self.cycle()?,
            _ => self.scatter()?,
        };
        figure.excess().is_finite().then_some(figure)
    }

    /// The tag's last values, newest first, as far back as time runs steadily.
    fn values(&self, readings: usize) -> impl Iterator<Item = f32> + Clone {
        let stamps = self.window.stamps.iter().rev();
        let in_order = stamps.clone().zip(stamps.skip(1)).take(readings - 1);
        let count = 1 + in_order.take_while(|(later, earlier)| earlier.time < later.time).count();
        self.window.values.iter().rev().take(count).map(|row| row[self.tag])
    }

    fn times(&self, readings: usize) -> [Time; 2] {
        let stamps = &self.window.stamps;
        [stamps.len() - self.values(readings).count(), stamps.len() - 1].map(|at| stamps[at].time)
    }

    /// The mean of the last readings.
    fn position(&self, readings: usize, expected: [f32; 2], rider: &str) -> Figure {
        let (statistic, verb) =
            if readings == 1 { (Statistic::Value, "") } else { (Statistic::Mean, "averages ") };
        let (value, times) = (mean(self.values(readings)), self.times(readings));
        Figure { statistic, value, expected, times, verb, rider: rider.into() }
    }

    /// The same, against what was expected of those readings.
    fn departure(&self, readings: usize, channel: usize) -> Figure {
        let expected = self.monitor.recent.iter().rev().map(|row| row[self.tag]);
        let error = mean(self.values(readings).zip(expected).map(|(x, expected)| x - expected));
        let centre = mean(self.values(readings)) - error;
        let scale = self.monitor.expected[self.tag].scale;
        let range = self.gauge.range(channel, if readings == 1 { 1.0 } else { USUAL });
        self.position(readings, range.map(|x| centre + scale * x), self.given())
    }

    fn given(&self) -> &'static str {
        match self.monitor.model.expectations.evidence(self.tag) {
            Some(Evidence::Relation) => " given the other tags",
            Some(Evidence::Mode) => " in this state",
            Some(_) => " at this time of day",
            None => "",
        }
    }

    fn jump(&self, channel: usize) -> Option<Figure> {
        let before =
            self.values(3).skip(if channel == STEP { 1 } else { 2 }).find(|x| !x.is_nan())?;
        let expected = self.gauge.range(channel, USUAL).map(|x| before + x);
        Some(Figure { verb: "jumped to ", ..self.position(1, expected, "") })
    }

    /// The usual mean step that a channel of liveliness stands for.
    fn usual_steps(&self, channel: usize) -> [f32; 2] {
        // The channel takes the lesser of two steps, which for a bell is this share of a mean step.
        let share = 2.0 - std::f32::consts::SQRT_2;
        self.gauge.range(channel, USUAL).map(|root| root.max(0.0).powi(2) / share)
    }

    /// The mean step of the value, against that of its expectation and the usual noise on top.
    fn unrest(&self, channel: usize) -> Figure {
        let readings = CHANNELS[channel].length as usize;
        let expected = self.monitor.recent.iter().rev().take(readings).map(|row| row[self.tag]);
        let noise = self.usual_steps(channel)[1] * self.monitor.expected[self.tag].scale;
        let mut figure = self.steps(readings, [0.0, mean_step(expected).hypot(noise)]);
        figure.rider = self.given().into();
        figure
    }

    fn fluctuation(&self) -> Figure {
        self.steps(CHANNELS[ACTIVITY].length as usize, self.usual_steps(ACTIVITY))
    }

    fn steps(&self, readings: usize, expected: [f32; 2]) -> Figure {
        let value = mean_step(self.values(readings));
        let verb = if value > expected[1] {
            "fluctuates more than usual: by "
        } else {
            "fluctuates less than usual: by "
        };
        let times = self.times(readings);
        Figure {
            statistic: Statistic::Fluctuation,
            value,
            expected,
            times,
            verb,
            rider: String::new(),
        }
    }

    fn dwell(&self) -> Option<Figure> {
        let root = self.monitor.ladder.lanes[1 + self.tag][DWELL];
        let longest = self.monitor.ladder.tags[self.tag].phases.longest_usual()?;
        let to = self.times(1)[1];
        let from = Time::from_micros(to.micros() - (f64::from(root).powi(2) * 1e6) as i64);
        Some(Figure {
            statistic: Statistic::Duration,
            value: root * root,
            expected: [0.0, longest],
            times: [from, to],
            verb: if root > 0.0 { "has stayed on for " } else { "has stayed off for " },
            rider: String::new(),
        })
    }

    /// The times of the closed blocks from the `first` of this tag's on, for `count` of them.
    fn block_times(&self, first: usize, count: usize) -> Option<[Time; 2]> {
        let ladder = &self.monitor.ladder;
        let closed = ladder.block_times.len() - usize::from(ladder.has_open_block());
        let start = closed.checked_sub(ladder.tags[self.tag].day.blocks.len())? + first;
        let times = ladder.block_times[..closed]
            .get(start..start + count)
            .filter(|times| !times.is_empty())?;
        times.as_flattened().is_sorted().then(|| [times[0][0], times[count - 1][1]])
    }

    fn since(&self) -> String {
        let onset = jiff::Timestamp::from(self.monitor.ladder.tags[self.tag].onset.1);
        onset.strftime(", since %Y-%m-%d %H:%M UTC").to_string()
    }

    /// The mean of the last closed blocks, against what was expected of them.
    fn blocks(&self, count: usize, channel: usize) -> Option<Figure> {
        let blocks = &self.monitor.ladder.tags[self.tag].day.blocks;
        let first = blocks.len().saturating_sub(count);
        let seen = blocks[first..].iter().filter(|block| block.count > 0.0);
        let total: f32 = seen.clone().map(|block| block.count).sum();
        let value = seen.clone().map(|block| block.value * (block.count / total)).sum::<f32>();
        let error = mean(seen.map(|block| block.error));
        let rider = if channel == WEAR {
            format!(" when healthy{}", self.since())
        } else {
            self.given().into()
        };
        Some(Figure {
            statistic: Statistic::Mean,
            value,
            expected: self.gauge.range(channel, USUAL).map(|x| value - error + x),
            times: self.block_times(first, blocks.len() - first)?,
            verb: if channel == WEAR { "has crept to " } else { "averages " },
            rider,
        })
    }

    fn idle(&self) -> Option<Figure> {
        let day = &self.monitor.ladder.tags[self.tag].day;
        let [_, high] = self.gauge.range(IDLE, USUAL);
        Some(Figure {
            statistic: Statistic::Mean,
            value: day.blocks.get(day.lowest())?.value,
            expected: [2.0 * self.gauge.centre[IDLE] - high, high],
            times: self.block_times(day.lowest(), 1)?,
            verb: "averages ",
            rider: format!(" in the quietest two hours of the day{}", self.since()),
        })
    }

    fn cycle(&self) -> Option<Figure> {
        let rungs = &self.monitor.ladder.tags[self.tag];
        let change = rungs.phases.change()?;
        Some(Figure {
            statistic: Statistic::Duration,
            value: change.seconds,
            expected: change.usual,
            times: self.block_times(0, rungs.day.blocks.len()).unwrap_or(self.times(1)),
            verb: "has a state that now lasts about ",
            rider: self.since(),
        })
    }

    fn scatter(&self) -> Option<Figure> {
        Some(Figure {
            statistic: Statistic::Scatter,
            value: self.monitor.ladder.lanes[1 + self.tag][SCATTER],
            expected: [0.0, self.gauge.range(SCATTER, USUAL)[1]],
            times: self.block_times(0, self.monitor.ladder.tags[self.tag].day.blocks.len())?,
            verb: "strays from its expected value by ",
            rider: self.since(),
        })
    }
}
