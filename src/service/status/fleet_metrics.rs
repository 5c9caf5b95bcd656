//! The metrics that describe assets. They are made afresh for each scrape, so none outlives its
//! asset, and written straight as text: a registry takes ten times as long for so many series.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::engine::{AlarmKind, Priority, Summary};

type Measure = fn(&Summary) -> Option<f32>;

/// The gauges that have one series for each asset: name, help and value.
const PER_ASSET: [(&str, &str, Measure); 12] = [
    ("score_median", "The median of recent scores.", |s| Some(s.model?.score_median)),
    ("score_p95", "The 95th percentile of recent scores.", |s| Some(s.model?.score_p95)),
    ("score_threshold", "The limit for the running mean of the score.", |s| {
        Some(s.model?.threshold)
    }),
    ("score_drift", "The distance between recent scores and those of the training data.", |s| {
        Some(s.model?.score_drift)
    }),
    ("severity", "The newest reading's strongest evidence; above 1 is an anomaly.", |s| {
        s.model.map(|_| s.severity)
    }),
    ("wear", "The largest slow departure from health; above 1 is drift.", |s| {
        s.model.map(|_| s.wear)
    }),
    ("alarm_high", "1 if an alarm is at high priority and not shelved.", |s| {
        Some((s.alarms.priority == Some(Priority::High)).into())
    }),
    ("model_age_seconds", "The model's age in the asset's own time.", |s| {
        Some(s.model?.age_seconds as f32)
    }),
    ("model_staleness", "The model's age as a multiple of the time between retrainings.", |s| {
        Some(s.model?.staleness)
    }),
    ("alarm_rate", "Calls for each period of the false-alarm budget.", |s| {
        Some(s.model?.alarm_rate)
    }),
    ("learning_progress", "From 0 to 1, which it is once the asset is scored.", |s| {
        Some(s.learning.unwrap_or(1.0))
    }),
    ("asset_silent", "1 if the asset has stopped sending.", |s| Some(s.silent.into())),
];

/// Gauges in Prometheus's text format.
struct Gauges<'a> {
    text: &'a mut String,
    name: &'static str,
}

impl Gauges<'_> {
    fn family(&mut self, name: &'static str, help: &str) {
        self.name = name;
        let _ = writeln!(self.text, "# HELP isowatch_{name} {help}\n# TYPE isowatch_{name} gauge");
    }

    /// Adds a series to the latest family.
    fn series(&mut self, labels: &[(&str, &str)], value: f32) {
        self.text.extend(["isowatch_", self.name]);
        for (nth, &(label, text)) in labels.iter().enumerate() {
            self.text.extend([if nth == 0 { "{" } else { "," }, label, "=\""]);
            if text.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
                *self.text += &text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            } else {
                *self.text += text;
            }
            *self.text += if nth + 1 == labels.len() { "\"}" } else { "\"" };
        }
        self.text.extend([" ", zmij::Buffer::new().format(value), "\n"]);
    }
}

/// Appends the fleet's totals to `text`, and the series of its `most` worst assets.
pub fn write(text: &mut String, mut assets: Vec<Summary>, in_outage: usize, most: usize) {
    let mut gauges = Gauges { text, name: "" };
    let count =
        |holds: &dyn Fn(&Summary) -> bool| assets.iter().filter(|s| holds(s)).count() as f32;
    let is_active =
        |s: &Summary, kind| s.alarms.active && s.alarms.alarms.iter().any(|a| a.kind == kind);

    gauges.family("assets", "Assets, by what they are doing.");
    for state in ["learning", "scoring", "silent"] {
        gauges.series(&[("state", state)], count(&|summary| state_of(summary) == state));
    }
    gauges.family("alarms_active", "Alarms that are active and not shelved.");
    for kind in AlarmKind::ALL {
        gauges.series(&[("kind", kind.as_str())], count(&|summary| is_active(summary, kind)));
    }
    gauges.family("outage_assets", "Assets that fell silent together and still are.");
    gauges.series(&[], in_outage as f32);
    gauges.family("assets_unlisted", "Assets with no series of their own.");
    gauges.series(&[], assets.len().saturating_sub(most) as f32);

    if assets.len() > most {
        assets.select_nth_unstable_by(most, worst_first);
        assets.truncate(most);
    }
    for (name, help, measure) in PER_ASSET {
        gauges.family(name, help);
        for (summary, value) in assets.iter().filter_map(|s| Some((s, measure(s)?))) {
            gauges.series(&[("asset", &summary.alarms.asset)], value);
        }
    }
    gauges.family("alarm_active", "1 if the alarm is active.");
    for (summary, kind) in assets.iter().flat_map(|s| AlarmKind::ALL.map(|kind| (s, kind))) {
        let labels = [("asset", &*summary.alarms.asset), ("kind", kind.as_str())];
        gauges.series(&labels, is_active(summary, kind).into());
    }
    gauges.family("alarm_cause", "1 for each alarm that is active and not shelved.");
    for state in assets.iter().map(|summary| &summary.alarms).filter(|state| state.active) {
        for alarm in &state.alarms {
            let labels = [
                ("asset", &*state.asset),
                ("kind", alarm.kind.as_str()),
                ("priority", alarm.priority.as_str()),
                ("cause", alarm.cause.as_deref().unwrap_or_default()),
            ];
            gauges.series(&labels, 1.0);
        }
    }
    gauges.family("tag_share", "A tag's share of an alarm's evidence.");
    for Summary { alarms: state, .. } in &assets {
        // Oldest first, so that the newest alarm has the last word on a tag.
        let leading = state.alarms.iter().rev().flat_map(|alarm| &alarm.explanation.tags);
        for (tag, share) in leading.map(|c| (&*c.tag, c.share)).collect::<BTreeMap<_, _>>() {
            gauges.series(&[("asset", &state.asset), ("tag", tag)], share);
        }
    }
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
    const WEAR_STEP: f32 = 0.5;
    const STALE: f32 = 2.0;
    let trouble = |s: &Summary| {
        let model = s.model.map(|m| {
            (m.staleness > STALE, (s.wear / WEAR_STEP) as u32, (m.score_drift / DRIFT_STEP) as u32)
        });
        (s.alarms.priority, s.silent && s.model.is_some(), model)
    };
    trouble(b).cmp(&trouble(a)).then_with(|| a.alarms.asset.cmp(&b.alarms.asset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let mut text = String::new();
        Gauges { text: &mut text, name: "x" }.series(&[("asset", "a\"} 1\n\\"), ("tag", "b")], 0.5);
        assert_eq!(text, concat!(r#"isowatch_x{asset="a\"} 1\n\\",tag="b"} 0.5"#, "\n"));
    }
}
