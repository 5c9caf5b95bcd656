//! The live page and the reports, in Chromium.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::plant::{FAULT, reading};
use crate::support::{Browser, Plant, Service, isowatch, stdout_of};

const MARKUP: &str = "<img src=x onerror=\"document.title='ran'\">'&amp;</svg>";

const PHONE: u32 = 360;

#[test]
#[ignore = "needs Chromium"]
fn an_operator_follows_an_alarm_from_an_empty_plant_to_its_end() {
    const TOKEN: &str = "a-token-of-some-length";
    let (mut service, port) =
        Service::embedded(&["--warmup", "300", "--set", &format!("http.token={TOKEN}")]);
    let (plant, browser) = (Plant::connect(port), Browser::open(1_280));
    browser.visit(&format!("http://anyone:{TOKEN}@127.0.0.1:{}/", service.http));
    browser.await_text("main", &format!("mosquitto_pub -h 127.0.0.1 -p {port}"));

    plant.feed("plant/fan", 0..150, 0.0);
    plant.feed("plant/pump", 0..400, 0.0);
    browser.await_text("h1", "All quiet");
    browser.await_text("#rows", "50%");
    plant.feed("plant/pump", 400..420, FAULT);
    browser.await_text("a.row", "tag3");
    browser.type_into("#search", "FAN");
    browser.await_text("a.row", "plant/fan");
    browser.type_into("#search", &"\u{e003}".repeat(3));
    browser.click("a.row[href*=pump]");

    browser.await_text(".alarm", "expected");
    assert_eq!(browser.evaluate("document.querySelectorAll('figure .band').length"), 8);
    browser.click("#do-acknowledge button");
    browser.await_text(".alarm", "acknowledged");
    browser.type_into(".alarm [name=fault]", "worn bearing");
    // What is typed outlasts a change of the alarm around it.
    plant.feed("plant/pump", 420..440, 10.0 * FAULT);
    browser.await_text("#summary", "440");
    browser.click(".alarm [id^=do-confirm] button");
    browser.await_text("#history", "worn bearing");
    browser.click("#do-shelve button");
    browser.await_text("#summary", "shelved until");
    browser.click("#do-forget button");
    browser.answer(false);
    browser.click("#do-unshelve button");
    browser.await_text("#reply", "Unshelve: done");
    browser.assert_sound();
    browser.click("#do-forget button");
    browser.answer(true);
    browser.await_text("main", "no such asset");

    service.stop();
    browser.await_text("#offline", "out of date");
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
        assert_eq!(browser.evaluate("document.images.length"), 0);
        browser.assert_sound();
    };
    browser.visit(&format!("http://127.0.0.1:{}/", service.http));
    assert_plain("a.row .news");
    browser.click("a.row");
    assert_plain(".story");
    browser.click("#do-acknowledge button");
    browser.await_text("#reply", "done");
    browser.click("nav [href=messages]");
    assert_plain("#messages");
}

#[test]
#[ignore = "needs Chromium"]
fn reports_stand_alone_and_keep_names_as_text() {
    let folder = TempDir::new().unwrap();
    let mut table = format!("timestamp,flow,\"{}\",label\n", MARKUP.replace('"', "\"\""));
    for second in 0..2_000 {
        let faulty = (1_500..1_520).contains(&second);
        let row = reading(second, if faulty { FAULT } else { 0.0 });
        table +=
            &format!("{},{},{},{}\n", row["timestamp"], row["tag0"], row["tag3"], u8::from(faulty));
    }
    fs::write(folder.path().join("log.csv"), table).unwrap();
    let browser = Browser::open(PHONE);
    for (command, words) in
        [("replay", MARKUP), ("score", MARKUP), ("evaluate", "Precision and recall")]
    {
        let report = folder.path().join(format!("{command}.html"));
        stdout_of(
            isowatch().current_dir(&folder).args([command, "log.csv", "--report"]).arg(&report),
        );
        browser.visit(&format!("file://{}", report.display()));
        browser.await_text("main", words);
        assert_eq!(browser.evaluate("document.querySelectorAll('[src], link, script').length"), 0);
        assert_eq!(
            browser.evaluate(
                "document.querySelector('.chart polyline, .chart polygon').getBBox().width > 0"
            ),
            true
        );
        browser.assert_sound();
    }
}
