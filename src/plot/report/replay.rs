//! The report of `replay`, gathered in bounded memory while the readings go by.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::MAX_CHARTS;
use crate::engine::{
    Alarm, AlarmKind, Engine, Event, Name, Reading, Tags, Time, Transition, Turn, Verdict, is_text,
};
use crate::plot::{Timeline, Trace, parts, text};

/// Series recorded from their first reading: at most some 50 MB. As many again are kept for assets
/// that appear later and raise an alarm.
const MAX_SERIES: usize = 2_000;
/// Assets that get charts, and assets that get a row in the overview.
const MAX_CHARTED: usize = 12;
const MAX_LISTED: usize = 200;
/// Alarms that are explained, for one asset and in all.
const MAX_EPISODES: usize = 100;
const MAX_ALL_EPISODES: usize = 20_000;

const MISSING: [f64; 2] = [f64::NAN; 2];

/// Watches a replay, and then draws it.
#[derive(Default)]
pub struct ReplayReport {
    assets: HashMap<Name, Asset>,
    series: usize,
    episodes: usize,
}

#[derive(Default)]
struct Asset {
    readings: u64,
    anomalies: u64,
    /// Alarms raised, for each of `AlarmKind::ALL`.
    raised: [u64; 3],
    episodes: Vec<Episode>,
    recording: Option<Box<Recording>>,
}

struct Episode {
    alarm: Alarm,
    cleared: Option<Time>,
}

#[derive(Default)]
struct Recording {
    times: Trace,
    scores: Trace,
    flagged: Trace,
    threshold: Trace,
    threshold_now: Option<f32>,
    /// Has a value while an alarm is active, for each of `AlarmKind::ALL`.
    alarms: [Trace; 3],
    tags: Vec<Tag>,
    /// The tags that [`Tag::column`] refers to.
    columns: Option<Tags>,
}

struct Tag {
    name: Name,
    column: Option<usize>,
    /// Whether it is text, which has no curve to draw.
    is_state: bool,
    values: Trace,
    expected: Trace,
    expected_now: [f64; 2],
}

impl ReplayReport {
    /// Notes a reading, after `engine` has given its verdict.
    pub fn reading(&mut self, engine: &Engine, reading: &Reading<'_>, verdict: &Verdict) {
        let asset = match self.assets.get_mut(reading.asset) {
            Some(asset) => asset,
            None => self.assets.entry(reading.asset.into()).or_default(),
        };
        let alarmed = verdict.alarm || verdict.sensor_fault || verdict.drift;
        let room = (MAX_SERIES << usize::from(alarmed)).saturating_sub(self.series);
        asset.readings += 1;
        asset.anomalies += u64::from(verdict.anomaly);
        if asset.recording.is_none() && room > reading.tags.len() {
            asset.recording = Some(Box::default());
            // An asset's own traces take as much as four tags.
            self.series += 4;
        }
        if let Some(recording) = &mut asset.recording {
            self.series += recording.follow(reading.tags, room);
            recording.push(engine, reading, verdict);
        }
    }

    /// Notes an event of the engine.
    pub fn event(&mut self, event: &Event) {
        let Event::AlarmsChanged { state, transitions } = event else { return };
        let asset = self.assets.entry(state.asset.clone()).or_default();
        for Transition { turn, alarm } in transitions {
            let episode = asset.episodes.iter_mut().rfind(|episode| episode.alarm.id == alarm.id);
            match (turn, episode) {
                (Turn::Raised, _) => {
                    asset.raised[alarm.kind as usize] += 1;
                    if asset.episodes.len() < MAX_EPISODES && self.episodes < MAX_ALL_EPISODES {
                        asset.episodes.push(Episode { alarm: alarm.clone(), cleared: None });
                        self.episodes += 1;
                    }
                }
                (Turn::Called, Some(episode)) => episode.alarm = alarm.clone(),
                (Turn::Cleared, Some(episode)) => episode.cleared = Some(state.time),
                _ => {}
            }
        }
    }

    /// The page, with times in `zone`. `source` names the replayed file.
    pub fn html(&self, source: &str, zone: &TimeZone) -> String {
        let mut assets: Vec<_> = self.assets.iter().collect();
        assets.sort_by_key(|(name, asset)| (Reverse((asset.raised, asset.anomalies)), *name));
        let total =
            |of: &dyn Fn(&Asset) -> u64| text::count(self.assets.values().map(of).sum::<u64>());
        let body = html! {
            (parts::facts([
                ("assets", text::count(assets.len())),
                ("readings", total(&|asset| asset.readings)),
                ("flagged", total(&|asset| asset.anomalies)),
                ("process alarms", total(&|asset| asset.raised[0])),
                ("sensor alarms", total(&|asset| asset.raised[1])),
                ("drift alarms", total(&|asset| asset.raised[2])),
            ]))
            @if assets.len() > 1 { (overview(&assets)) }
            @for (index, (name, asset)) in assets.iter().enumerate().take(MAX_CHARTED) {
                section.card id={ "asset-" (index) } {
                    h2.name { (name) }
                    (asset.episodes(zone))
                    @if let Some(recording) = &asset.recording { (recording.charts(&asset.episodes, zone)) }
                }
            }
            footer { "Times are in " (zone.iana_name().unwrap_or("the replay's time zone")) "." }
        };
        super::page("Replay", source, body)
    }
}

fn overview(assets: &[(&Name, &Asset)]) -> Markup {
    html! {
        section.card {
            h2 { "Assets, most alarms first" }
            div.scroll { table {
                tr { th { "Asset" } th { "Readings" } th { "Flagged" } @for kind in AlarmKind::ALL { th { (parts::alarm_badge(kind)) } } }
                @for (index, (name, asset)) in assets.iter().enumerate().take(MAX_LISTED) {
                    tr {
                        td.name { @if index < MAX_CHARTED { a href={ "#asset-" (index) } { (name) } } @else { (name) } }
                        @for count in [asset.readings, asset.anomalies].iter().chain(&asset.raised) { td { (text::count(*count)) } }
                    }
                }
            } }
            @if assets.len() > MAX_LISTED { p.quiet { "And " (text::count(assets.len() - MAX_LISTED)) " more." } }
        }
    }
}

impl Asset {
    fn episodes(&self, zone: &TimeZone) -> Markup {
        let unlisted = self.raised.iter().sum::<u64>() - self.episodes.len() as u64;
        html! {
            @if self.raised == [0; 3] { p { "No alarms." } }
            div.episodes {
                @for Episode { alarm, cleared } in &self.episodes {
                    details {
                        summary {
                            (parts::alarm_badge(alarm.kind)) (parts::priority(alarm.priority))
                            span.quiet.nowrap {
                                (text::time(alarm.since, zone))
                                @match cleared {
                                    Some(end) => { ", for " (text::span(end.seconds_since(alarm.since))) }
                                    None => ", to the end",
                                }
                            }
                            span { (alarm.explanation.summary) }
                        }
                        (parts::evidence(&alarm.explanation))
                    }
                }
            }
            @if unlisted > 0 { p.quiet { "And " (text::counted(unlisted, "later alarm")) "." } }
        }
    }
}

impl Recording {
    /// Finds each tag's column, taking on at most `room` new tags. Gives how many it took on.
    fn follow(&mut self, names: &Tags, room: usize) -> usize {
        if self.columns.as_ref().is_some_and(|columns| Arc::ptr_eq(columns, names)) {
            return 0;
        }
        self.columns = Some(names.clone());
        let mut columns: HashMap<_, _> = names.iter().zip(0..).collect();
        for tag in &mut self.tags {
            tag.column = columns.remove(&tag.name);
        }
        let known = self.tags.len();
        let new = names.iter().filter(|name| columns.contains_key(name)).take(room);
        self.tags.extend(new.map(|name| Tag {
            name: name.clone(),
            column: Some(columns[name]),
            is_state: false,
            values: self.times.blank(),
            expected: self.times.blank(),
            expected_now: MISSING,
        }));
        self.tags.len() - known
    }

    fn push(&mut self, engine: &Engine, reading: &Reading<'_>, verdict: &Verdict) {
        if self.times.at_new_bucket() && verdict.score.is_some() {
            self.ask_limits(engine, reading.asset);
        }
        let only_if = |holds: bool, value: f64| if holds { value } else { f64::NAN };
        let score = verdict.score.map_or(f64::NAN, f64::from);
        self.times.push_time(reading.time);
        self.scores.push(score);
        self.flagged.push(only_if(verdict.anomaly, score));
        self.threshold.push(self.threshold_now.map_or(f64::NAN, f64::from));
        let active = [verdict.alarm, verdict.sensor_fault, verdict.drift];
        for (trace, active) in self.alarms.iter_mut().zip(active) {
            trace.push(only_if(active, 1.0));
        }
        for tag in &mut self.tags {
            let value = tag.column.map_or(f64::NAN, |column| reading.values[column]);
            tag.is_state |= is_text(value);
            tag.values.push(value);
            tag.expected.push_range(tag.expected_now);
        }
    }

    fn ask_limits(&mut self, engine: &Engine, asset: &str) {
        let Some(detail) = engine.detail(asset, 0) else { return };
        self.threshold_now = detail.summary.model.map(|model| model.threshold);
        // A counter is drawn as it was logged, but what is expected of it is a rate.
        let gauges = detail.series.iter().filter(|series| !series.counter);
        let expected: HashMap<_, _> = gauges.map(|series| (&series.tag, series.expected)).collect();
        for tag in &mut self.tags {
            tag.expected_now = expected.get(&tag.name).copied().flatten().unwrap_or(MISSING);
        }
    }

    fn charts(&self, episodes: &[Episode], zone: &TimeZone) -> Markup {
        let mut timeline = Timeline::of_times(&self.times, zone);
        for (kind, active) in AlarmKind::ALL.into_iter().zip(&self.alarms) {
            timeline.shade(kind, active);
        }
        for Episode { alarm, cleared } in episodes {
            if let (None, Some(end)) = (&alarm.cause, cleared) {
                timeline.shade_silence(alarm.since, *end);
            }
        }
        let caused = |tag: &Tag| {
            episodes
                .iter()
                .filter(|episode| episode.alarm.cause.as_ref() == Some(&tag.name))
                .count()
        };
        let mut tags: Vec<_> =
            self.tags.iter().filter(|tag| !tag.is_state).map(|tag| (tag, caused(tag))).collect();
        tags.sort_by_key(|(_, caused)| Reverse(*caused));
        html! {
            (parts::asset_legend())
            @for (tag, caused) in tags.iter().take(MAX_CHARTS) {
                @let remark = html! { @if *caused > 0 { "cause of " (text::counted(*caused, "alarm")) } };
                (parts::figure(&tag.name, remark, timeline.values(&tag.values, &tag.expected)))
            }
            @if tags.len() > MAX_CHARTS { p.quiet { "And " (text::counted(tags.len() - MAX_CHARTS, "more tag")) "." } }
            (parts::score_figure(timeline.scores(&self.scores, &self.threshold, &self.flagged)))
        }
    }
}
