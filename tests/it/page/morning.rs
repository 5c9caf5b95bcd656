//! An engineer's morning with the demo's plant: what happened, is it real, and which machine is next.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::{DESK, PHONE};
use crate::support::{Browser, Demo, Process, free_port, http_get, isowatch, until};

#[test]
#[ignore = "needs Chromium"]
fn at_a_desk() {
    let demo = start_demo();
    go_through(&Browser::open(DESK), &format!("http://127.0.0.1:{}/", demo.http));
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone() {
    let demo = start_demo();
    go_through(&Browser::open(PHONE), &format!("http://127.0.0.1:{}/", demo.http));
}

#[test]
#[ignore = "needs Firefox and nginx"]
fn in_firefox_behind_a_proxy_that_adds_a_path() {
    let (demo, port, folder) = (start_demo(), free_port(), TempDir::new().unwrap());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"));
    let settings = format!(
        "daemon off; master_process off; user root; pid pid; events {{}}
         http {{ access_log off; {} server {{ listen 127.0.0.1:{port};
         location /plant/watch/ {{ proxy_pass http://127.0.0.1:{}/; }} }} }}",
        temporary.concat(),
        demo.http
    );
    fs::write(folder.path().join("nginx.conf"), settings).unwrap();
    let mut nginx = Command::new("nginx");
    let _proxy =
        Process::spawn(nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()));
    until("nginx", || http_get(port, "/plant/watch/healthz").is_some());
    go_through(&Browser::firefox(), &format!("http://127.0.0.1:{port}/plant/watch/"));
}

fn start_demo() -> Demo {
    let demo = Demo::start(&mut isowatch());
    demo.process.await_log("ALARM    demo/water/pump-2");
    demo
}

fn go_through(browser: &Browser, address: &str) {
    browser.visit(address);
    browser.await_text("#rows", "apart from its siblings");
    browser.assert_sound();
    review_the_night(browser);
    judge_an_alarm(browser);
    look_through_a_month(browser);

    browser.click("nav [href=health]");
    browser.await_text("#siblings .worn", "pump-5");
    browser.await_text("#wear .worn", "past its limit, and still rising");
    browser.await_text("#wear", "at its limit in");
    browser.assert_sound();

    browser.click("nav [href=report]");
    browser.click("#open");
    for (part, words) in [
        ("#alarms", "Acknowledged"),
        ("#worsening", "conveyor-1"),
        ("#sensors", "-127"),
        ("#calls", "pressure_bar"),
    ] {
        browser.await_text(part, words);
    }
    assert_eq!(browser.evaluate("getComputedStyle(document.body).margin"), "0px");
    browser.assert_sound();
}

fn review_the_night(browser: &Browser) {
    browser.click("#to-review");
    browser.await_text(".group", "3 alarms began together");
    browser.click(".group [data-for-all]");
    browser.await_text("#reply", "done");
    browser.click("[name=kind] [value=sensor]");
    browser.await_text(".entry", "exhaust_temp_c reads -127");
    browser.assert_sound();
    browser.click("nav [href=inbox]");
    browser.type_into("#search", "pump-2");
    browser.await_text("h1", "1 alarm to review");
    assert_eq!(browser.count(".group"), 0);
}

fn judge_an_alarm(browser: &Browser) {
    browser.click(".entry .sentence a");
    browser.await_text("#similar", "The grease line was blocked");
    browser.await_text("#figures", "When raised");
    browser.await_text("#charts", "The tags that it is expected from");
    browser.assert_sound();
    browser.type_into("#note", "A test run");
    browser.click("[data-command=false_alarm] button");
    browser.await_text("#summary", "Called a false alarm. Note: A test run");
    browser.click("[data-command=undo] button:enabled");
    browser.await_text("#history", "Review undone");
    assert_eq!(browser.count("[data-command=revoke] button:enabled"), 0);
}

fn look_through_a_month(browser: &Browser) {
    browser.click("nav [href='./']");
    browser.click("a.row[href*=conveyor-2]");
    browser.click(".presets [href$='30d']");
    browser.await_text(".legend", "no readings");
    browser.type_into("#search", "gearbox");
    browser.await_text("figcaption", "gearbox_temp_c");
    browser.point(".frame", &[40], 0);
    browser.await_text("#readout", ", expected ");
    browser.assert_sound();

    let days = "(([from, to]) => (to - from) / 864e5)(document.querySelector('.sheet')?.dataset.times.split(' ') ?? [])";
    assert_eq!(browser.evaluate(days), 30);
    browser.point(".frame", &[20, 50], 1);
    until("the zoom", || {
        browser.evaluate(days).as_f64().is_some_and(|days| (1.0..5.0).contains(&days))
    });
    browser.await_text("figcaption", "gearbox_temp_c");
}
