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

use self::send::Authorities;
use crate::config::{self, Notify, Settings};
pub use message::{Message, Wording};
pub use news::Subject;
pub use rules::{Dispatcher, Rules, Silent};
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
#[derive(Debug, Clone, PartialEq)]
pub enum Retry {
    /// It is tried again, and no sooner than this.
    After(Duration),
    /// It was too large, and is tried again in parts.
    InParts,
    /// These mailboxes have deferred it, and it is tried again for them alone.
    For(Vec<String>),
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

/// The sender of each route, in the order of their names.
pub struct Senders(Vec<Sender>);

impl Senders {
    /// Reads the routes' files and the system's certificates, which can take a while.
    pub fn open(notify: &Notify) -> Result<Self, Error> {
        let authorities = Authorities::default();
        let open = |(name, route): (&String, &config::Route)| {
            let sender = Sender::open(route, &authorities);
            sender.map_err(|(key, rule)| Error { route: name.clone(), key, rule })
        };
        notify.routes.iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    /// The routes of `settings`, whose `notify` table these were opened from.
    pub fn into_routes(self, settings: &Settings) -> Vec<Route> {
        let (notify, zone) = (&settings.notify, settings.time_zone());
        let route = |((name, route), sender): ((&String, &config::Route), Sender)| Route {
            name: name.clone(),
            rules: Rules {
                route: route.clone(),
                gather: notify.gather,
                settle: notify.settle,
                zone: zone.clone(),
            },
            wording: Wording { page: page_url(settings), zone: zone.clone() },
            sender: Arc::new(sender),
        };
        notify.routes.iter().zip(self.0).map(route).collect()
    }
}

/// Opens every route of `settings`. Nothing is sent, and no connection is made.
pub fn open(settings: &Settings) -> Result<Vec<Route>, Error> {
    Ok(Senders::open(&settings.notify)?.into_routes(settings))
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
