//! An asset's wear, day by day.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::time::DAY;
use super::{Name, Time};

/// The days that are kept: nine weeks. The archive has those before.
const DAYS: usize = 63;

/// The highest wear of one day.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct WearDay {
    /// The time of the day's last reading. Days are those of UTC.
    pub time: Time,
    /// The wear.
    pub wear: f32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WearLog {
    /// Oldest first.
    pub days: VecDeque<WearDay>,
    /// The tag behind the latest wear.
    pub cause: Option<Name>,
    /// How far the asset's clock has fallen behind all of these days, in microseconds.
    behind: i64,
}

impl WearLog {
    pub fn record(&mut self, time: Time, wear: f32) {
        let day = |time: Time| time.micros().div_euclid(DAY as i64 * 1_000_000);
        let time = self.steadied(time);
        // Days that lie ahead came from a clock that was wrong.
        while self.days.pop_back_if(|last| day(last.time) > day(time)).is_some() {}
        if let Some(last) = self.days.back_mut().filter(|last| day(last.time) == day(time)) {
            *last = WearDay { time, wear: wear.max(last.wear) };
            return;
        }
        if self.days.len() == DAYS {
            self.days.pop_front();
        }
        self.days.push_back(WearDay { time, wear });
    }

    /// A clock that starts again from 1970 must not cost weeks of history, so while it is before all
    /// of that, the days go on from the last.
    fn steadied(&mut self, time: Time) -> Time {
        let (Some(first), Some(last)) = (self.days.front(), self.days.back()) else { return time };
        if time.seconds_since(first.time) > -DAY {
            self.behind = 0;
        } else if Time::from_micros(time.micros() + self.behind) < last.time {
            self.behind = last.time.micros() - time.micros();
        }
        Time::from_micros(time.micros() + self.behind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_each_days_highest_for_nine_weeks_and_no_day_of_a_wrong_clock() {
        let mut log = WearLog::default();
        let hour = |hour: i64| Time::from_micros(hour * 3_600_000_000);
        for n in 0..100 * 24 {
            log.record(
                hour(match n {
                    2_000 => 99_999,
                    2_100..2_200 => n - 99_999,
                    _ => n,
                }),
                (n / 24 + n % 2) as f32,
            );
        }
        let highest: Vec<_> = log.days.iter().map(|day| day.wear as usize).collect();
        assert_eq!(highest, Vec::from_iter(38..=100));
    }
}
