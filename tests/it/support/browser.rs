//! Headless Chromium, driven over the WebDriver protocol.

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
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    /// A browser with a screen this many pixels wide.
    pub fn open(width: u32) -> Self {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        let driver = Process::spawn(Command::new("chromedriver").arg(format!("--port={port}")));
        until("chromedriver", || http_get(port, "/status").is_some());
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
        let mut browser =
            Self { port, session: "/session".into(), _driver: driver, _profile: profile };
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

    /// Answers the page's question.
    pub fn answer(&self, yes: bool) {
        self.call(if yes { "/alert/accept" } else { "/alert/dismiss" }, json!({})).unwrap();
    }

    /// Fails if a script has thrown, something was blocked, or the page is wider than the screen.
    #[track_caller]
    pub fn assert_sound(&self) {
        assert_eq!(self.call("/se/log", json!({ "type": "browser" })).unwrap(), json!([]));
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
