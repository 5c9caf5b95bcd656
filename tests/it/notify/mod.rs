//! Notifications, against a real SMTP server and stand-ins for webhooks.

mod mail;
mod routes;
#[cfg(feature = "embedded-broker")]
mod service;

use std::process::Command;

use crate::support::{Desk, isowatch};

/// No waiting, and a hard limit, which calls on the first reading past it.
const HASTY: &str = r#"
    notify.gather = "0s"
    notify.settle = "0s"
    notify.page_url = "https://watch.example/plant/"
    detection.tag = [{ name = "heat", max = 90 }]
"#;

/// A folder whose `isowatch.toml` has these routes, after [`HASTY`].
fn settings(routes: &str) -> Desk {
    let desk = Desk::new();
    desk.write("isowatch.toml", format!("{HASTY}\n{routes}"));
    desk
}

/// The table of a route, to which more keys may be added.
fn route(name: &str, kind: &str, url: &str) -> String {
    format!("[notify.route.{name}]\nkind = '{kind}'\nurl = '{url}'\n")
}

/// The binary with the settings in `desk`, and no proxy for loopback.
fn configured(desk: &Desk) -> Command {
    let mut command = isowatch();
    command.current_dir(desk.path()).env("ISOWATCH_CONFIG", "isowatch.toml");
    command.env("NO_PROXY", "127.0.0.1,localhost");
    command
}

/// Whether `notify --test` succeeds, and all that it prints.
fn try_routes(desk: &Desk) -> (bool, String) {
    let output = configured(desk).args(["notify", "--test", "--log", "trace"]).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn certificate() -> rcgen::CertifiedKey<rcgen::KeyPair> {
    rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap()
}
