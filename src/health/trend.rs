//! Whether wear is rising, and when it would reach its limit of 1.
//!
//! A line is fitted to the last days by least squares. With slope b, residuals r and n days, the
//! slope's standard error is √(Σr² / (n − 2) / Σ(x − x̄)²).

use serde::Serialize;

use crate::engine::WearDay;

/// The days that the line is fitted to, and the fewest of them that must have readings.
const WINDOW_DAYS: f64 = 10.0;
const FEWEST_DAYS: usize = 7;
/// A rise is steady from this many standard errors on. Weather moves wear for days at a time, so
/// the usual two or three would find a trend in most weeks.
const STEADY: f64 = 6.0;
/// Healthy machines wander below this wear.
const NOTABLE: f32 = 0.4;
/// The pace may turn out this many times faster or slower.
const DOUBT: f64 = 2.0;

/// Where an asset's wear is going.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "outlook", rename_all = "snake_case")]
pub enum Outlook {
    /// There are too few recent days to tell.
    Unknown,
    /// It shows no steady rise.
    Level,
    /// It rises steadily.
    Rising {
        /// The fewest and the most days in which it would reach its limit, if it went on.
        limit_in_days: [u32; 2],
    },
    /// It is past its limit.
    Past,
    /// It is past its limit, and rises steadily.
    PastAndRising,
}

impl Outlook {
    /// The outlook of an asset with these `days` behind it, and this `wear` now.
    pub(super) fn of(days: &[WearDay], wear: f32) -> Self {
        let points = recent(days);
        let slope = steady_slope(&points);
        if wear > 1.0 {
            return if slope.is_some() { Self::PastAndRising } else { Self::Past };
        }
        if points.len() < FEWEST_DAYS {
            return Self::Unknown;
        }
        let has_fallen = points.iter().any(|&(_, earlier)| 0.8 * earlier > f64::from(wear));
        match slope.map(|slope| f64::from(1.0 - wear) / slope) {
            Some(left) if wear >= NOTABLE && !has_fallen => {
                let ends = [(left / DOUBT).max(1.0), (left * DOUBT).ceil() + 1.0];
                Self::Rising { limit_in_days: ends.map(|days| days as u32) }
            }
            _ => Self::Level,
        }
    }

    /// Whether the asset is past its limit or heading there.
    pub fn is_worsening(self) -> bool {
        !matches!(self, Self::Unknown | Self::Level)
    }

    /// The outlook in a few plain words.
    pub fn in_words(self) -> String {
        match self {
            Self::Unknown => "too few recent days to show a trend".to_owned(),
            Self::Level => "no steady rise".to_owned(),
            Self::Rising { limit_in_days: [fewest, most] } => {
                format!(
                    "rising steadily, and if that goes on, at its limit in {fewest} to {most} days"
                )
            }
            Self::Past => "past its limit".to_owned(),
            Self::PastAndRising => "past its limit, and still rising".to_owned(),
        }
    }
}

/// Each day within the window, as days from the last and its wear.
fn recent(days: &[WearDay]) -> Vec<(f64, f64)> {
    let Some(last) = days.last() else { return Vec::new() };
    let point = |day: &WearDay| (day.time.seconds_since(last.time) / 86_400.0, day.wear.into());
    days.iter().map(point).filter(|(day, _)| *day > -WINDOW_DAYS).collect()
}

/// The rise in a day, if there is a steady one.
fn steady_slope(points: &[(f64, f64)]) -> Option<f64> {
    if points.len() < FEWEST_DAYS {
        return None;
    }
    let count = points.len() as f64;
    let mean_x = points.iter().map(|(x, _)| x).sum::<f64>() / count;
    let mean_y = points.iter().map(|(_, y)| y).sum::<f64>() / count;
    let centred = || points.iter().map(|(x, y)| (x - mean_x, y - mean_y));
    let spread: f64 = centred().map(|(x, _)| x * x).sum();
    let slope = centred().map(|(x, y)| x * y).sum::<f64>() / spread;
    let squares: f64 = centred().map(|(x, y)| (y - slope * x).powi(2)).sum();
    let error = (squares / (count - 2.0) / spread).sqrt();
    (slope > STEADY * error).then_some(slope)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Time;

    fn outlook(wear: &[f32]) -> Outlook {
        let day = |(day, &wear): (i64, _)| WearDay {
            time: Time::from_micros(day * 86_400_000_000),
            wear,
        };
        Outlook::of(&(0..).zip(wear).map(day).collect::<Vec<_>>(), wear[wear.len() - 1])
    }

    #[test]
    fn a_steady_rise_gives_a_range_around_the_day_that_its_line_reaches_the_limit() {
        let rising = [0.16, 0.19, 0.26, 0.29, 0.35, 0.41, 0.44, 0.5];
        assert_eq!(outlook(&rising), Outlook::Rising { limit_in_days: [5, 22] });
        assert_eq!(outlook(&rising.map(|wear| 3.0 * wear)), Outlook::PastAndRising);
    }

    #[test]
    fn anything_else_gives_no_date() {
        for (case, wear, expected) in [
            ("too few days", &[0.3, 0.5, 0.7][..], Outlook::Unknown),
            ("a step", &[0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 0.8, 0.8], Outlook::Level),
            ("a wander", &[0.2, 0.6, 0.3, 0.7, 0.4, 0.8, 0.5, 0.9], Outlook::Level),
            ("a slight rise", &[0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.22], Outlook::Level),
            ("no change", &[0.5; 10], Outlook::Level),
            ("a lasting fault", &[0.2, 0.2, 0.2, 0.2, 0.2, 2.0, 2.0, 2.0], Outlook::Past),
        ] {
            assert_eq!(outlook(wear), expected, "{case}");
        }
    }
}
