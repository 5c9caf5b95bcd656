//! `isowatch notify`.

use std::io::{self, Write};

use anyhow::ensure;

use super::Global;
use crate::config::Flags;
use crate::{notify, service};

/// Try the routes by which people are told of calls
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch notify --test --config isowatch.toml
  isowatch notify --test --route maintenance --config isowatch.toml")]
pub struct Args {
    /// Send a test message by each route now, even in its quiet hours
    #[arg(long, required = true)]
    test: bool,
    /// Try only this route
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let mut settings = global.settings(Flags::new())?;
    let routes = &mut settings.notify.routes;
    ensure!(!routes.is_empty(), "no route is set: add a table such as [notify.route.maintenance]");
    if let Some(name) = &args.route {
        let names = routes.keys().cloned().collect::<Vec<_>>().join(", ");
        ensure!(routes.contains_key(name), "there is no route {name:?}, only {names}");
        routes.retain(|other, _| other == name);
    }
    let routes = notify::open(&settings)?;
    let mut failed = 0;
    for route in &routes {
        let outcome = match route.sender.send(&route.wording.test(&route.name, service::now())) {
            Ok(()) => "sent".to_owned(),
            Err(failure) => {
                failed += 1;
                format!("FAILED: {}", failure.cause)
            }
        };
        writeln!(io::stdout(), "{}: {outcome}", route.name)?;
    }
    ensure!(failed == 0, "{failed} of {} routes failed", routes.len());
    Ok(())
}
