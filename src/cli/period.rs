//! `--from` and `--to`, for the commands that read the past.

use anyhow::ensure;
use jiff::tz::TimeZone;

use crate::engine::Time;
use crate::review::parse_time;
use crate::service::now;

#[derive(clap::Args)]
pub struct Period {
    /// From this time on: 2027-01-04T06:00:00Z, a local 2027-01-04 or '2027-01-04 06:00', or 12h for so long ago
    #[arg(long, value_name = "TIME", value_parser = parse)]
    from: Option<Time>,
    /// Up to this time; a date alone means the midnight that starts it
    #[arg(long, value_name = "TIME", value_parser = parse)]
    to: Option<Time>,
}

impl Period {
    pub fn ends(&self) -> anyhow::Result<[Option<Time>; 2]> {
        let is_ordered = self.from.zip(self.to).is_none_or(|(from, to)| from <= to);
        ensure!(is_ordered, "--from is later than --to");
        Ok([self.from, self.to])
    }
}

fn parse(text: &str) -> Result<Time, &'static str> {
    parse_time(text, &TimeZone::system(), now())
}
