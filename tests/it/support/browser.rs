//! Headless Chromium or Firefox, driven over the WebDriver protocol.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, eventually, free_port, http, http_get, until};

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    port: u16,
    session: String,
    /// Whether its driver tells of errors on the page.
    has_log: bool,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    /// Chromium, with a screen this many pixels wide.
    pub fn open(width: u32) -> Self {
        let profile = TempDir::new().unwrap();
        let folder = format!("--user-data-dir={}", profile.path().display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            &folder,
        ];
        // Chromium's sandbox refuses to run as root.
        if profile.path().metadata().unwrap().uid() == 0 {
            args.push("--no-sandbox");
        }
        let screen = json!({ "deviceMetrics": { "width": width, "height": 900, "mobile": false, "touch": false } });
        let wanted = json!({
            "goog:chromeOptions": { "args": args, "mobileEmulation": screen },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        Self::start("chromedriver", wanted, profile)
    }

    pub fn firefox() -> Self {
        let profile = TempDir::new().unwrap();
        let options = json!({
            "args": ["--headless", "--profile", profile.path()],
            "prefs": { "network.proxy.type": 0, "network.dns.disabled": true },
        });
        Self::start("geckodriver", json!({ "moz:firefoxOptions": options }), profile)
    }

    fn start(driver: &str, wanted: Value, profile: TempDir) -> Self {
        let (port, has_log) = (free_port(), wanted.get("goog:loggingPrefs").is_some());
        let process = Process::spawn(Command::new(driver).arg(format!("--port={port}")));
        until(driver, || http_get(port, "/status").is_some());
        let mut browser =
            Self { port, session: "/session".into(), has_log, _driver: process, _profile: profile };
        let session =
            browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub fn visit(&self, url: &str) {
        self.call("/url", json!({ "url": url })).unwrap();
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .unwrap()
    }

    /// Waits until the first element that matches `selector` shows `words`.
    #[track_caller]
    pub fn await_text(&self, selector: &str, words: &str) {
        let text = || self.evaluate(&format!("document.querySelector({selector:?})?.innerText"));
        let shown = eventually(|| text().as_str().is_some_and(|text| text.contains(words)));
        assert!(shown, "{selector} shows {}, not {words:?}", text());
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text }));
    }

    /// How many elements match `selector`.
    pub fn count(&self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    /// Moves the mouse to so many pixels right of an element's middle. Then it `presses` so many
    /// times, each time moving on to the last of the `places` before it lets go.
    pub fn point(&self, selector: &str, places: &[i32], presses: usize) {
        let middle = self.evaluate(&format!(
            "(element => {{ element.scrollIntoView({{ block: 'center' }}); const box = element.getBoundingClientRect();
              return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round); }})(document.querySelector({selector:?}))"
        ));
        let to = |place: i32| json!({ "type": "pointerMove", "x": middle[0].as_i64().unwrap() + i64::from(place), "y": middle[1] });
        let button = |action: &str| json!({ "type": action, "button": 0 });
        let press = [button("pointerDown"), to(places[places.len() - 1]), button("pointerUp")];
        let actions: Vec<_> =
            [to(places[0])].into_iter().chain(vec![press; presses].concat()).collect();
        self.call(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }),
        )
        .unwrap();
    }

    /// Answers the page's question.
    pub fn answer(&self, yes: bool) {
        self.call(if yes { "/alert/accept" } else { "/alert/dismiss" }, json!({})).unwrap();
    }

    /// Fails if a script has thrown, something was blocked, or the page is wider than the screen.
    #[track_caller]
    pub fn assert_sound(&self) {
        if self.has_log {
            assert_eq!(self.call("/se/log", json!({ "type": "browser" })).unwrap(), json!([]));
        }
        assert_eq!(self.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    }

    /// Tries again if the element is not there yet, or the page has just replaced it.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        until(selector, || {
            let found =
                self.call("/element", json!({ "using": "css selector", "value": selector }));
            let path = found
                .map(|found| format!("/element/{}/{action}", found[ELEMENT].as_str().unwrap()));
            path.and_then(|path| self.call(&path, body.clone())).is_ok()
        });
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, String> {
        let request = format!("POST {}{path}", self.session);
        match http(self.port, &request, &[], &body.to_string()).unwrap() {
            (200, answer) => Ok(serde_json::from_str::<Value>(&answer).unwrap()["value"].take()),
            (_, error) => Err(error),
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        http(self.port, &format!("DELETE {}", self.session), &[], "");
    }
}
