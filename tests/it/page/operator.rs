//! Alarms as they happen, and what goes wrong around the page.

use serde_json::json;

use super::{DESK, MARKUP, PHONE};
use crate::support::plant::{FAULT, reading};
use crate::support::{Browser, Mosquitto, Plant, Service, until};

#[test]
#[ignore = "needs Chromium"]
fn an_operator_follows_an_alarm_from_an_empty_plant_to_its_end() {
    const TOKEN: &str = "a-token-of-some-length";
    let (mut service, port) =
        Service::embedded(&["--warmup", "300", "--set", &format!("http.token={TOKEN}")]);
    let (plant, browser) = (Plant::connect(port), Browser::open(DESK));
    browser.visit(&format!("http://anyone:{TOKEN}@127.0.0.1:{}/", service.http));
    browser.await_text("main", &format!("mosquitto_pub -h 127.0.0.1 -p {port}"));

    plant.feed("plant/fan", 0..150, 0.0);
    plant.feed("plant/pump", 0..400, 0.0);
    browser.await_text("h1", "All quiet");
    browser.await_text("#rows", "50%");
    plant.feed("plant/pump", 400..420, FAULT);
    browser.await_text("a.row", "tag3");
    browser.await_text("a.row", &format!("now {}", &reading(419, FAULT)["tag3"].to_string()[..3]));
    browser.type_into("#search", "FAN");
    browser.await_text("a.row", "plant/fan");
    browser.type_into("#search", &"\u{e003}".repeat(3));
    browser.click("a.row[href*=pump]");

    browser.await_text(".alarm", "expected");
    assert_eq!(browser.count("figure svg.band"), 8);
    browser.click(".alarm a");
    browser.type_into("[name=fault]", "worn bearing");
    browser.type_into("#note", "Outer race");
    // What is typed outlasts a change of the alarm around it.
    browser.click("[data-command=acknowledge] button");
    browser.await_text("#history", "Outer race");
    plant.feed("plant/pump", 420..440, 10.0 * FAULT);
    browser.await_text("#figures", &reading(439, 10.0 * FAULT)["tag3"].to_string()[..3]);
    browser.click("[data-command=confirm] button");
    browser.await_text("#summary", "Confirmed as “worn bearing”");

    browser.click("#summary [href^=asset]");
    let place = || browser.evaluate("document.querySelector('[data-command=forget]').offsetTop");
    let before = place();
    browser.click("[data-command=shelve] button");
    browser.await_text("#summary", "shelved until");
    assert_eq!(place(), before);
    browser.click("#adjust");
    browser.await_text("#changes", "Live changes");
    browser.click("h1 a");
    browser.click("[data-command=forget] button");
    browser.answer(false);
    browser.click("[data-command=unshelve] button:enabled");
    browser.await_text("#reply", "Unshelve: done");
    browser.assert_sound();
    browser.click("[data-command=forget] button");
    browser.answer(true);
    browser.await_text("main", "no such asset");

    service.stop();
    browser.await_text("#offline", "No answer");
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text_and_fit_a_phone() {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let (plant, browser) = (Plant::connect(port), Browser::open(PHONE));
    let asset = format!("../{MARKUP}?a=%41{}", "w".repeat(100));
    for second in 0..420 {
        let payload = reading(second, if second < 400 { 0.0 } else { FAULT }).to_string();
        plant.publish(&asset, payload.replace("\"tag3\"", &json!(MARKUP).to_string()), false);
    }
    plant.publish(MARKUP, "{\"a\": ]", false);
    let assert_plain = |selector| {
        browser.await_text(selector, MARKUP);
        assert_eq!(browser.count("img"), 0);
        browser.assert_sound();
    };
    browser.visit(&format!("http://127.0.0.1:{}/", service.http));
    assert_plain("a.row .news");
    browser.click("a.row");
    assert_plain(".story");
    browser.click(".alarm a");
    browser.type_into("#note", MARKUP);
    browser.click("[data-command=note] button");
    assert_plain("#history");
    for (page, part) in [("inbox", "#entries"), ("health", "#wear"), ("messages", "#messages")] {
        browser.click(&format!("nav [href={page}]"));
        assert_plain(part);
    }
    browser.visit(&format!("http://127.0.0.1:{}/report.html?from=2020-01-01", service.http));
    assert_plain("#alarms");
}

#[test]
#[ignore = "needs Chromium and mosquitto"]
fn without_a_broker_the_page_says_so_and_shelving_still_ends() {
    let broker = Mosquitto::start();
    let service = Service::start(&broker.url(), &["--warmup", "300"]);
    Plant::connect(broker.port).feed("plant/pump", 0..400, 0.0);
    let browser = Browser::open(DESK);
    browser.visit(&format!("http://127.0.0.1:{}/", service.http));
    browser.await_text("h1", "All quiet");

    drop(broker);
    browser.await_text("h1", "Nothing is being watched");
    assert!(browser.evaluate("document.title").as_str().unwrap().starts_with("No broker"));
    let order = json!({ "asset": "plant/pump", "command": "shelve", "duration": "1s" });
    assert_eq!(service.command_over_http(&order).0, 200);
    until("the shelving's end", || service.json("/api/assets")["counts"]["shelved"] == 0);
}

#[test]
#[ignore = "needs Chromium"]
fn a_double_click_in_the_inbox_answers_one_alarm() {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let (plant, browser) = (Plant::connect(port), Browser::open(DESK));
    for (asset, onset) in [("plant/fan", 400), ("plant/pump", 700)] {
        plant.feed(asset, 0..onset, 0.0);
        plant.feed(asset, onset..onset + 20, FAULT);
    }
    browser.visit(&format!("http://127.0.0.1:{}/inbox", service.http));
    browser.await_text("h1", "2 alarms to review");
    browser.point(".entry button", &[0, 0], 2);
    browser.await_text("h1", "1 alarm to review");
    assert_eq!((browser.count(".entry"), browser.count(".entry.done")), (2, 1));
    assert_eq!(service.json("/api/inbox")["alarms"], 1);
}
