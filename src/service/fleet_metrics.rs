//! The metrics that describe assets. They are made afresh for each scrape, so none outlives its asset.

use std::collections::BTreeMap;

use prometheus::{GaugeVec, Registry, proto::MetricFamily};

use super::telemetry::{ALARM_KINDS, opts, register};
use crate::engine::Summary;

type Measure = fn(&Summary) -> Option<f64>;

/// The gauges that have one series for each asset: name, help and value.
const PER_ASSET: [(&str, &str, Measure); 10] = [
    ("score_median", "The median of recent scores.", |s| Some(s.model?.score_median.into())),
    ("score_p95", "The 95th percentile of recent scores.", |s| Some(s.model?.score_p95.into())),
    ("score_threshold", "The score above which the forest flags a reading.", |s| {
        Some(s.model?.threshold.into())
    }),
    ("score_drift", "The distance between recent scores and those of the training data.", |s| {
        Some(s.model?.score_drift.into())
    }),
    ("severity", "The newest reading's strongest evidence; above 1 is an anomaly.", |s| {
        s.model.map(|_| s.severity.into())
    }),
    ("model_age_seconds", "The model's age in the asset's own time.", |s| {
        Some(s.model?.age_seconds)
    }),
    ("model_staleness", "The model's age as a multiple of the time between retrainings.", |s| {
        Some(s.model?.staleness.into())
    }),
    ("alarm_rate", "Process alarms for each period of the false-alarm budget.", |s| {
        Some(s.model?.alarm_rate.into())
    }),
    ("learning_progress", "From 0 to 1, which it is once the asset is scored.", |s| {
        Some(s.learning.unwrap_or(1.0).into())
    }),
    ("asset_silent", "1 if the asset has stopped sending.", |s| Some(f64::from(s.silent))),
];

/// The fleet's totals, and the series of its `most` worst assets.
pub fn gather(mut assets: Vec<Summary>, in_outage: usize, most: usize) -> Vec<MetricFamily> {
    let registry = Registry::new();
    let gauge = |name, help, labels| register(&registry, GaugeVec::new(opts(name, help), labels));
    let count =
        |holds: &dyn Fn(&Summary) -> bool| assets.iter().filter(|s| holds(s)).count() as f64;
    let is_active =
        |s: &Summary, kind| s.alarms.active && s.alarms.alarms.iter().any(|a| a.kind == kind);

    let states = gauge("assets", "Assets, by what they are doing.", &["state"]);
    for state in ["learning", "scoring", "silent"] {
        states.with_label_values(&[state]).set(count(&|summary| state_of(summary) == state));
    }
    let active = gauge("alarms_active", "Alarms that are active and not shelved.", &["kind"]);
    for kind in ALARM_KINDS {
        active.with_label_values(&[kind.as_str()]).set(count(&|summary| is_active(summary, kind)));
    }
    for (name, help, value) in [
        ("outage_assets", "Assets that fell silent together and still are.", in_outage),
        (
            "assets_unlisted",
            "Assets with no series of their own.",
            assets.len().saturating_sub(most),
        ),
    ] {
        gauge(name, help, &[]).with_label_values::<&str>(&[]).set(value as f64);
    }

    if assets.len() > most {
        assets.select_nth_unstable_by(most, worst_first);
        assets.truncate(most);
    }
    for (name, help, measure) in PER_ASSET {
        let family = gauge(name, help, &["asset"]);
        for (summary, value) in assets.iter().filter_map(|s| Some((s, measure(s)?))) {
            family.with_label_values(&[&*summary.alarms.asset]).set(value);
        }
    }
    let alarms = gauge("alarm_active", "1 if the alarm is active.", &["asset", "kind"]);
    let shares = gauge("tag_share", "A tag's share of an alarm's evidence.", &["asset", "tag"]);
    for summary in &assets {
        let asset = &*summary.alarms.asset;
        for kind in ALARM_KINDS {
            alarms.with_label_values(&[asset, kind.as_str()]).set(is_active(summary, kind).into());
        }
        // Oldest first, so that the newest alarm has the last word on a tag.
        let leading = summary.alarms.alarms.iter().rev().flat_map(|alarm| &alarm.explanation.tags);
        for (tag, share) in leading.map(|c| (&*c.tag, c.share)).collect::<BTreeMap<_, _>>() {
            shares.with_label_values(&[asset, tag]).set(share.into());
        }
    }
    registry.gather()
}

fn state_of(summary: &Summary) -> &'static str {
    match summary {
        Summary { silent: true, .. } => "silent",
        Summary { learning: Some(_), .. } => "learning",
        _ => "scoring",
    }
}

/// Alarms first, then silence, then stale models, then drift. Drift counts in steps, and the name
/// settles ties, so that noise does not swap healthy assets in and out and multiply the series.
fn worst_first(a: &Summary, b: &Summary) -> std::cmp::Ordering {
    const DRIFT_STEP: f32 = 0.02;
    const STALE: f32 = 2.0;
    let trouble = |s: &Summary| {
        let model = s.model.map(|m| (m.staleness > STALE, (m.score_drift / DRIFT_STEP) as u32));
        (s.alarms.active, s.silent && s.model.is_some(), model)
    };
    trouble(b).cmp(&trouble(a)).then_with(|| a.alarms.asset.cmp(&b.alarms.asset))
}
