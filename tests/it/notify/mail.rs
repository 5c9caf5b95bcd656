//! E-mail, through aiosmtpd.

use std::process::Command;

use serde_json::{Value, json};

use super::{certificate, route, settings, try_routes};
use crate::support::{Desk, Process, free_port, repository};

const PASSWORD: &str = "correct-horse-7";

struct Server {
    port: u16,
    process: Process,
    keys: Desk,
}

impl Server {
    /// `mode` is one of those of `smtp.py`.
    fn start(mode: &str) -> Self {
        let (port, keys, certified) = (free_port(), Desk::new(), certificate());
        keys.write("ca.pem", certified.cert.pem());
        keys.write("server.pem", certified.signing_key.serialize_pem() + &certified.cert.pem());
        // Debian's own Python is the one that has Debian's packages.
        let mut command = Command::new("/usr/bin/python3");
        command.arg(repository("tests/it/notify/smtp.py")).current_dir(keys.path());
        let process =
            Process::spawn(command.args([mode, &port.to_string(), "server.pem", PASSWORD]));
        process.await_log("listening");
        Self { port, process, keys }
    }

    /// Settings with a route to it, whose mail is for these mailboxes.
    fn route(&self, scheme: &str, to: &[&str], more: &str) -> Desk {
        let to = json!(Vec::from_iter(to.iter().map(|name| format!("{name}@plant.example"))));
        let route = route("a", "mail", &format!("{scheme}://localhost:{}", self.port));
        settings(&format!("{route}from = 'isowatch <watch@plant.example>'\nto = {to}\n{more}"))
    }

    /// The keys that trust it, and log in with `password`.
    fn login(&self, password: &str) -> String {
        let ca = self.keys.path().join("ca.pem");
        format!("ca_file = '{}'\nusername = 'a'\npassword = '{password}'", ca.display())
    }

    fn mails(&self) -> Vec<Value> {
        self.process.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

#[test]
#[ignore = "needs aiosmtpd"]
fn mail_goes_only_over_tls_that_is_trusted_and_with_the_right_login() {
    for (mode, scheme) in [("starttls", "smtp"), ("tls", "smtps")] {
        let server = Server::start(mode);
        let attempt = |more: &str| try_routes(&server.route(scheme, &["anna"], more));
        let (worked, told) = attempt(&format!("username = 'a'\npassword = '{PASSWORD}'"));
        assert!(!worked && told.contains("`ca_file`") && !told.contains(PASSWORD), "{told}");
        let (worked, told) = attempt(&server.login("wrong-horse"));
        assert!(!worked && told.contains("535") && !told.contains("horse"), "{told}");
        assert!(server.mails().is_empty());
        assert_eq!(attempt(&server.login(PASSWORD)), (true, "a: sent\n".to_owned()));
        assert_eq!(server.mails()[0]["headers"]["Subject"], "Test from isowatch");
    }
}

#[test]
#[ignore = "needs aiosmtpd"]
fn a_relay_without_tls_must_be_asked_for_and_one_bad_mailbox_stops_no_other() {
    let server = Server::start("plain");
    let (worked, told) = try_routes(&server.route("smtp", &["anna"], ""));
    assert!(!worked && told.contains("STARTTLS") && server.mails().is_empty(), "{told}");
    let (worked, told) = try_routes(&server.route("smtp", &["gone", "anna"], "unencrypted = true"));
    assert!(!worked && told.contains("no mailbox gone@plant.example"), "{told}");
    let recipients: Vec<_> = server.mails().iter().map(|mail| mail["to"].clone()).collect();
    assert_eq!(recipients, [json!(["anna@plant.example"])]);
}

#[test]
#[ignore = "needs aiosmtpd"]
#[cfg(feature = "embedded-broker")]
fn a_call_comes_by_mail_with_its_name_as_text() {
    let server = Server::start("starttls");
    let desk = server.route("smtp", &["anna"], &server.login(PASSWORD));
    let (_service, plant) = super::service::start(&desk);
    super::service::heat(&plant, "Kühler <b> =?utf-8?q?=0ABcc:?=", 99);
    server.process.await_log("Subject");
    let mail = server.mails().remove(0);
    assert_eq!(mail["headers"]["Subject"], "Alarm: Kühler <b> = ?utf-8?q?=0ABcc:?=");
    assert_eq!(mail["headers"]["Content-Type"], r#"text/plain; charset="utf-8""#);
    let text = mail["text"].as_str().unwrap();
    let link = "https://watch.example/plant/alarm?asset=K%C3%BChler%20%3Cb%3E%20";
    assert!(text.starts_with("heat 99") && text.contains(link), "{text}");
}

#[test]
#[ignore = "needs aiosmtpd"]
#[cfg(feature = "embedded-broker")]
fn a_mailbox_that_defers_a_call_gets_it_later_and_the_others_get_it_once() {
    let server = Server::start("plain");
    let desk = server.route("smtp", &["busy", "gone", "anna"], "unencrypted = true");
    let (service, plant) = super::service::start(&desk);
    super::service::heat(&plant, "oven", 99);
    service.await_metric(r#"notifications_total{outcome="sent""#, 1);
    let recipients: Vec<_> = server.mails().iter().map(|mail| mail["to"].clone()).collect();
    assert_eq!(recipients, [json!(["anna@plant.example"]), json!(["busy@plant.example"])]);
}
