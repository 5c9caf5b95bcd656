//! The JSON API, and who may use it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::plant::FAULT;
use crate::support::{Plant, Service, http, http_get};

const JSON: &str = "Content-Type: application/json";

fn command(service: &Service, headers: &[&str], body: Value) -> (u16, String) {
    http(service.http, "POST /api/command", headers, &body.to_string()).unwrap()
}

fn names(fleet: &Value) -> Vec<&str> {
    fleet["assets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|asset| asset["asset"].as_str().unwrap())
        .collect()
}

#[test]
fn the_api_lists_explains_and_obeys() {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let plant = Plant::connect(port);
    plant.feed("plant/a-new", 0..10, 0.0);
    plant.feed("plant/Fan", 0..400, 0.0);
    plant.feed("plant/pump", 0..400, 0.0);
    plant.publish("plant/junk", "{\"a\": ]", false);
    plant.feed("plant/pump", 400..420, FAULT);
    plant.await_alarm("plant/pump", true);
    service.await_metric("readings_total", 830);

    assert_eq!(names(&service.json("/api/assets")), ["plant/pump", "plant/Fan", "plant/a-new"]);
    assert_eq!(names(&service.json("/api/assets?offset=1&limit=1")), ["plant/Fan"]);
    assert_eq!(names(&service.json("/api/assets?search=fAN+plant")), ["plant/Fan"]);
    assert_eq!(service.json("/api/messages")["rejected"][0]["topics"], json!(["plant/junk"]));
    assert_eq!(service.json("/api/status")["ready"], true);
    let pump = || service.json("/api/asset?name=plant%2Fpump");
    assert_eq!(pump()["alarms"][0]["cause"], "tag3");
    assert_eq!(pump()["series"][3]["values"].as_array().unwrap().len(), 420);

    let order = json!({ "asset": "plant/pump", "command": "shelve", "duration": "2h", "by": "night shift" });
    assert_eq!(command(&service, &[JSON], order).0, 200);
    assert_eq!(pump()["active"], false);
    assert!(service.json("/api/history").to_string().contains("night shift"));

    for (body, status, cause) in [
        (json!({ "asset": "nobody", "command": "forget" }), 404, "no such asset"),
        (json!({ "asset": "plant/Fan", "command": "acknowledge" }), 409, "no alarm"),
        (json!({ "asset": "plant/Fan", "command": "shelve" }), 400, "duration"),
        (json!({ "asset": "plant/Fan", "command": "relearn", "tag": "tag3" }), 400, "`tag`"),
        (json!({ "command": "forget" }), 400, "`asset`"),
        (json!({ "asset": "x".repeat(20_000) }), 413, "limit"),
    ] {
        let answer = command(&service, &[JSON], body);
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
}

#[test]
fn other_sites_can_neither_read_nor_command() {
    let (service, port) = Service::embedded(&[]);
    Plant::connect(port).feed("plant/pump", 0..1, 0.0);
    service.await_metric("readings_total", 1);
    for path in ["/", "/api/assets", "/metrics"] {
        let status = |host| http(service.http, &format!("GET {path}"), &[host], "").unwrap().0;
        assert_eq!([status("Host: localhost:1"), status("Host: [::1]")], [200; 2], "{path}");
        assert_eq!(
            [status("Host: other.example"), status("Host: localhost.example")],
            [403; 2],
            "{path}"
        );
    }
    let forget = |headers: &[&str]| {
        command(&service, headers, json!({ "asset": "plant/pump", "command": "forget" })).0
    };
    assert_eq!(forget(&["Content-Type: text/plain"]), 415);
    for header in [
        "Origin: http://other.example",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
        "Host: other.example",
    ] {
        assert_eq!(forget(&[JSON, header]), 403, "{header}");
    }
    assert_eq!(forget(&[JSON, &format!("Origin: http://127.0.0.1:{}", service.http)]), 200);
}

#[test]
fn a_token_guards_the_page_and_the_api_but_not_the_probes() {
    const TOKEN: &str = "a:token-of-some-length";
    let (service, _) = Service::embedded(&["--set", &format!("http.token={TOKEN}")]);
    let bearer = format!("Authorization: Bearer {TOKEN}");
    let basic =
        format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("anyone:{TOKEN}")));
    for path in ["/", "/messages", "/api/assets", "/api/status"] {
        let ask = |header| http(service.http, &format!("GET {path}"), &[header], "").unwrap();
        assert_eq!([ask("Accept: */*").0, ask(&bearer[..bearer.len() - 1]).0], [401; 2], "{path}");
        assert_eq!([ask(&bearer).0, ask(&basic).0], [200; 2], "{path}");
        assert!(!ask(&bearer).1.contains(TOKEN));
    }
    assert_eq!(command(&service, &[JSON], json!({})).0, 401);
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_eq!(http_get(service.http, path).unwrap().0, 200, "{path}");
    }
    assert!(!service.process.log().contains(TOKEN));
}
