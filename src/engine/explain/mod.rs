//! Puts evidence into numbers and one plain sentence.
//!
//! Running means decide, but nobody can find them in a log. So every number that is quoted is
//! computed afresh from the readings themselves, and comes with the times that it covers.

mod quote;
pub mod wording;

use self::quote::Quote;
use super::evidence::{self, FAST, WIDTH};
use super::findings::{CALM, Findings};
use super::input::tags::Tag;
use super::input::window::Window;
use super::limits::evidence_of;
use super::monitor::Monitor;
use super::{Evidence, Explanation, Time};

/// The most tags that an explanation lists.
const LEADING: usize = 3;

/// The latest reading, with all that is known of it.
pub struct Explainer<'a> {
    /// `None` while learning.
    pub monitor: Option<&'a Monitor>,
    pub findings: &'a Findings,
    pub tags: &'a [Tag],
    pub window: &'a Window,
    pub time: Time,
}

impl Explainer<'_> {
    /// Explains the reading with `cause` first. For wear, the `slow` channels are quoted first.
    pub fn explain(&self, cause: usize, slow: bool) -> Explanation {
        let found = &self.findings.tags;
        if let Some(value) = found[cause].breach {
            return wording::breach(&self.tags[cause], value, self.time);
        }
        let Some(monitor) = self.monitor else { return Explanation::default() };
        let strength =
            |tag: usize| if slow { found[tag].fast.max(found[tag].slow) } else { found[tag].fast };
        let involved = |&tag: &usize| tag != cause && strength(tag).severity > CALM;
        let mut leading: Vec<_> = (0..found.len()).filter(involved).collect();
        leading.sort_by(|&a, &b| strength(b).weight.total_cmp(&strength(a).weight));
        leading.insert(0, cause);
        let weight = |tag: usize| strength(tag).weight.clamp(f32::MIN_POSITIVE, 1e3);
        let total: f32 = leading.iter().map(|&tag| weight(tag)).sum();

        let quoted = leading.iter().take(LEADING).map(|&tag| {
            let quote = Quote::of(monitor, self.window, &self.tags[tag], tag, &found[tag], slow);
            (quote.sentence, quote.contribution, weight(tag) / total)
        });
        let (mut summary, mut tags) = (None, Vec::new());
        for (sentence, mut contribution, share) in quoted {
            contribution.share = share;
            summary.get_or_insert(sentence);
            tags.push(contribution);
        }
        Explanation {
            summary: summary.unwrap_or_default(),
            tags,
            evidence: self.evidence(monitor, if slow { WIDTH } else { FAST }),
            path_length: Some(monitor.path_length),
            usual_path_length: Some(monitor.model.usual_path_length),
        }
    }

    /// The kinds of evidence that fired among the first `channels`, strongest first.
    fn evidence(&self, monitor: &Monitor, channels: usize) -> Vec<Evidence> {
        let whole = self.findings.whole.iter().enumerate();
        let mut fired: Vec<_> = whole.map(|(i, &x)| (x, evidence::whole(i).evidence)).collect();
        for (tag, finding) in self.findings.tags.iter().enumerate() {
            for (channel, severity) in finding.severities[..channels].iter().enumerate() {
                if severity.abs() > 1.0 {
                    fired.push((
                        severity.abs(),
                        evidence_of(&monitor.model.expectations, tag, channel),
                    ));
                }
            }
        }
        fired.retain(|&(severity, _)| severity > 1.0);
        fired.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut kinds = Vec::new();
        for (_, kind) in fired {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds
    }
}
