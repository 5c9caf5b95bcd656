//! Changing how an asset is watched, from its page.

use serde_json::json;

use super::{MARKUP, PHONE};
use crate::support::plant::FAULT;
use crate::support::{Browser, Plant, Service, http_get};

fn after_an_alarm() -> Service {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let plant = Plant::connect(port);
    plant.feed("plant/pump", 0..600, 0.0);
    plant.feed("plant/pump", 600..610, -FAULT);
    plant.feed("plant/pump", 610..700, 0.0);
    plant.await_alarm("plant/pump", false);
    service
}

#[test]
fn an_address_can_preview_a_change_and_never_make_one() {
    let service = after_an_alarm();
    let page = |query: &str| {
        http_get(service.http, &format!("/adjust?name=plant/pump&{query}")).unwrap().1
    };
    assert!(
        page("command=rule&tag=tag3&direction=up&min=&preview=false").contains("not raised: 1")
    );
    assert!(page("command=forget").contains("has no field `preview`"));
    assert!(!page("command=rule&tag=%3Cimg%3E&max=1").contains("<img>"));
    assert_eq!(service.json("/api/changes"), json!([]));
    assert_eq!(service.json("/api/asset?name=plant/pump")["readings"], 700);
}

#[test]
#[ignore = "needs Chromium"]
fn an_engineer_previews_saves_and_removes_a_rule() {
    let service = after_an_alarm();
    let browser = Browser::open(PHONE);
    browser.visit(&format!("http://127.0.0.1:{}/asset?name=plant/pump", service.http));
    browser.click("a[href^=adjust]");
    browser.click("#verb-rule summary");
    browser.type_into("#verb-rule [name=tag]", "tag3");
    browser.type_into("#verb-rule [name=min_deviation]", "40.5");
    browser.click("#verb-rule button");
    browser.await_text("#preview", "not raised: 1");
    browser.type_into("#note", MARKUP);
    browser.click("#preview button");
    browser.await_text("#reply", "Saved as change");
    browser.await_text("#changes", "min_deviation = 40.5");
    browser.await_text("#changes", MARKUP);
    browser.assert_sound();

    browser.click("#changes button");
    browser.await_text("#changes", "None");

    browser.type_into("#group [name=name]", "plant/*");
    browser.click("#group button");
    browser.await_text("h1", "plant/*");
    browser.click("#verb-shelve summary");
    browser.type_into("#verb-shelve [name=duration]", "2h");
    browser.click("#verb-shelve button");
    browser.await_text("#changes", "maintenance");
    assert!(service.json("/api/asset?name=plant/pump")["shelved_until"].is_string());

    browser.visit(&format!("http://127.0.0.1:{}/adjust?name=plant/pump", service.http));
    browser.click("#verb-rename summary");
    browser.type_into("#verb-rename [name=to]", "plant/pump-1");
    browser.click("#verb-rename button");
    browser.await_text("#unknown", "no asset of this name");
    assert_eq!(service.json("/api/asset?name=plant/pump-1")["readings"], 700);
}
