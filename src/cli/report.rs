//! `isowatch report`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use super::Global;
use super::output::{Files, REPORT};
use super::period::Period;
use crate::config::Flags;
use crate::engine::Engine;
use crate::health::{Health, SPECIMEN_ROWS, Siblings};
use crate::plot::report::week;
use crate::review::Week;
use crate::service::now;
use crate::state::{self, Reader, Table};

/// Write the week's report as one HTML file: alarms, wear, bad sensors and the noisiest tags
#[derive(clap::Args)]
#[command(after_help = "\
It covers the last 7 days unless told otherwise, and works whether or not the service is running.

Examples:
  isowatch report week.html
  isowatch report --from 2027-01-01 --to 2027-02-01 > january.html")]
pub struct Args {
    /// Where to write it [default: standard output]
    #[arg(value_name = "FILE.html")]
    file: Option<PathBuf>,
    /// The service's state folder [default: isowatch-state]
    #[arg(long, value_name = "DIR")]
    state: Option<String>,
    #[command(flatten)]
    period: Period,
}

/// Stored assets, of which one at a time is in memory.
struct Stored {
    store: Reader,
    engine: Engine,
}

impl Stored {
    fn look<T>(
        &mut self,
        asset: &str,
        look: impl FnOnce(&Engine) -> Option<T>,
    ) -> Result<Option<T>, state::Error> {
        self.store.load(asset, &mut self.engine)?;
        let seen = look(&self.engine);
        self.engine.release(asset);
        while self.engine.poll_event().is_some() {}
        Ok(seen)
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("state.dir", args.state))?;
    let output =
        args.file.map(|file| Files::reading(&global.config).output(&file, &REPORT)).transpose()?;
    let (dir, period) = (&settings.state.dir, Week::period(args.period.ends()?, now()));
    let mut stored = Stored { store: Reader::open(dir)?, engine: settings.engine() };

    let (resting, mut assets) =
        (stored.store.keys(Table::Resting)?, stored.store.keys(Table::Learning)?);
    assets.retain(|asset| resting.binary_search(asset).is_err());
    let (mut health, mut kinships) = (Vec::new(), Vec::new());
    for asset in assets {
        let seen = stored
            .look(&asset, |engine| Some((Health::of(engine, &asset)?, engine.kinship(&asset))))?;
        let Some((of_asset, kinship)) = seen else { continue };
        health.push(of_asset);
        kinships.extend(kinship.map(|kinship| (asset, kinship)));
    }
    // Each of these assets has just been read without an error.
    let siblings = Siblings::compare(kinships, |asset| {
        stored.look(asset, |engine| engine.specimen(asset, SPECIMEN_ROWS)).ok()?
    });
    let week = Week::gather(dir, period, health, Arc::new(siblings), |asset| {
        let tags = stored.look(asset, |engine| Some(engine.detail(asset, 0)?.series));
        (tags.ok().flatten().unwrap_or_default(), Vec::new())
    })?;

    let html = week::html(&week, &settings.time_zone());
    match output {
        Some(output) => output.save(html.as_bytes()),
        None => Ok(io::stdout().write_all(html.as_bytes())?),
    }
}
