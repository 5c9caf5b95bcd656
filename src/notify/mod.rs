//! Telling people of calls, by webhook and by e-mail.
//!
//! For each route, the `rules` decide what is told when. They do no IO and read no clock. The
//! `news` that they let go together is worded as one `message`, which `send` shapes and delivers.

mod message;
mod news;
mod rules;
mod send;

use std::sync::Arc;
use std::time::Duration;

use lettre::transport::smtp::extension::ClientId;

use crate::config::{self, Settings};
pub use message::{Message, Wording};
pub use news::Subject;
pub use rules::{Dispatcher, Rules};
pub use send::Sender;

/// A route's settings cannot be used. The text names the key, and no secret.
#[derive(Debug, thiserror::Error)]
#[error("`notify.route.{route}.{key}` {rule}")]
pub struct Error {
    route: String,
    key: &'static str,
    rule: String,
}

/// Why a message did not reach all whom it is for.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    /// The cause, in words that hold no secret.
    pub cause: String,
    pub retry: Retry,
}

/// What is to become of a message that failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    /// It is tried again, and no sooner than this.
    After(Duration),
    /// It was too large, and is tried again in parts.
    InParts,
    /// It has reached those whom it can.
    Never,
}

impl Failure {
    /// A failure that is tried again at the usual pace.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry: Retry::After(Duration::ZERO) }
    }
}

/// A route whose files have been read.
pub struct Route {
    pub name: String,
    pub rules: Rules,
    pub wording: Wording,
    pub sender: Arc<Sender>,
}

/// Opens every route of `settings`. Nothing is sent, and no connection is made.
pub fn open(settings: &Settings) -> Result<Vec<Route>, Error> {
    let (notify, zone) = (&settings.notify, settings.time_zone());
    let open = |(name, route): (&String, &config::Route)| {
        let sender = Sender::open(route);
        let sender = sender.map_err(|(key, rule)| Error { route: name.clone(), key, rule })?;
        Ok(Route {
            name: name.clone(),
            rules: Rules {
                route: route.clone(),
                gather: notify.gather,
                settle: notify.settle,
                zone: zone.clone(),
            },
            wording: Wording { page: page_url(settings), zone: zone.clone() },
            sender: Arc::new(sender),
        })
    };
    notify.routes.iter().map(open).collect()
}

/// The page's address, with no slash at its end.
fn page_url(settings: &Settings) -> String {
    let listen = settings.http.listen;
    match &settings.notify.page_url {
        Some(url) => url.trim().trim_end_matches('/').to_owned(),
        // The name by which a mail client greets its server is this machine's.
        None if listen.ip().is_unspecified() => {
            format!("http://{}:{}", ClientId::default(), listen.port())
        }
        None => format!("http://{listen}"),
    }
}
