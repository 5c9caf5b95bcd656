//! The service as one browser sees it, and the frame of every page.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Html;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use crate::plot::parts;
use crate::plot::text::Clock;
use crate::service::{Handle, now};

const MENU: [(&str, &str); 5] = [
    ("./", "Fleet"),
    ("inbox", "Inbox"),
    ("health", "Health"),
    ("report", "Report"),
    ("messages", "Messages"),
];

/// The script sends this header while the charts that it has are still good.
const KEEPS_CHARTS: &str = "isowatch-keeps-charts";

pub struct Viewer {
    pub handle: Handle,
    pub clock: Clock,
    /// Whether the parts that are marked `data-slow` may be left out.
    pub keeps_charts: bool,
}

impl FromRequestParts<Handle> for Viewer {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, handle: &Handle) -> Result<Self, Infallible> {
        let cookies = request.headers.get(header::COOKIE).and_then(|value| value.to_str().ok());
        let mut cookies = cookies.unwrap_or_default().split(';');
        let name = cookies.find_map(|cookie| cookie.trim().strip_prefix("isowatch_zone="));
        let zone = name.and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC);
        Ok(Self {
            handle: handle.clone(),
            clock: Clock { zone, now: Some(now()) },
            keeps_charts: request.headers.contains_key(KEEPS_CHARTS),
        })
    }
}

impl Viewer {
    /// A whole page, with the link to `here` marked in its menu.
    pub fn page(&self, here: &str, title: &str, body: Markup) -> Html<String> {
        let (ready, broker) = (self.handle.ready(), self.handle.settings().broker.address());
        let head = html! {
            link rel="icon" href="icon.svg";
            link rel="stylesheet" href="page.css";
            script src="page.js" defer {}
        };
        let body = html! {
            p #offline role="alert" hidden {}
            header {
                a.brand href="./" { (parts::brand()) }
                nav { @for (link, name) in MENU { a href=(link) aria-current=[(link == here).then_some("page")] { (name) } } }
                span #link data-live {
                    @if ready.is_ok() { span.quiet.detail { "Connected to " (broker.to_string()) } }
                    @else { (parts::badge("process", "No broker")) }
                }
            }
            main {
                div #notices data-live {
                    @if let Err(cause) = &ready { (notice("process", "No readings can arrive", cause)) }
                    @if !self.handle.is_saving() {
                        (notice("sensor", "Nothing is being saved", "Scoring goes on, but the state folder cannot be written, so commands are refused. The log names the cause."))
                    }
                    @for caution in self.handle.cautions() { (notice("sensor", "The service needs attention", &caution.detail)) }
                }
                (body)
                footer #footer data-live {
                    "isowatch " (env!("CARGO_PKG_VERSION")) " · instance " (self.handle.instance())
                    " · times in " (self.clock.zone_name())
                }
            }
            p #reply role="status" hidden {}
        };
        let alert = if ready.is_ok() { "" } else { "No broker · " };
        Html(parts::document(&format!("{alert}{title} · isowatch"), head, body))
    }
}

pub fn notice(tone: &str, title: &str, words: &str) -> Markup {
    html! { section class={ "card notice " (tone) } { h2 { (title) } p { (words) } } }
}
