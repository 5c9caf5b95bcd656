//! Who is told of calls, and when.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use http::Uri;
use jiff::civil::{DateTime, Time};
use lettre::message::Mailbox;
use serde::Deserialize;

use super::overrides::Pattern;
use super::service::require;
use super::{Error, Secret, within};
use crate::engine::InvalidSetting;

/// Each route has its own queue, and a thread while it sends.
const MOST_ROUTES: usize = 100;

/// The `[notify]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// The page's address as people reach it, for links. Unset, it follows from `http.listen`.
    pub page_url: Option<String>,
    /// A message waits for this long a lull, so that a storm is one message. At most 10 minutes.
    #[serde(with = "humantime_serde")]
    pub gather: Duration,
    /// A fault must stay away this long to be told as cleared. At most a day.
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    /// The routes, by name.
    #[serde(rename = "route")]
    pub routes: BTreeMap<String, Route>,
}

impl Default for Notify {
    fn default() -> Self {
        Self {
            page_url: None,
            gather: Duration::from_secs(10),
            settle: Duration::from_secs(300),
            routes: BTreeMap::new(),
        }
    }
}

impl Notify {
    /// Checks every setting. The files that they name are read only when a route is opened.
    pub(super) fn validate(&self) -> Result<(), Error> {
        within("notify", self.validate_general())?;
        for (name, route) in &self.routes {
            within(&format!("notify.route.{name}"), route.validate())?;
        }
        Ok(())
    }

    fn validate_general(&self) -> Result<(), InvalidSetting> {
        let is_page = |url: &str| {
            let is_plain = url.is_ascii() && !url.contains(['?', '#', '@', '|', '<', '>']);
            is_plain && RouteKind::Json.address(url).is_ok()
        };
        require(
            self.page_url.as_deref().is_none_or(is_page),
            "page_url",
            "must start with http:// or https://, and have no login, `?` or `#`",
        )?;
        require(self.gather.as_secs() <= 600, "gather", "must be at most 10m")?;
        require(self.settle.as_secs() <= 86_400, "settle", "must be at most 1d")?;
        require(self.routes.len() <= MOST_ROUTES, "route", "may have at most 100 entries")?;
        let is_name = |name: &String| {
            let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-');
            (1..=64).contains(&name.len()) && name.chars().all(is_plain)
        };
        require(
            self.routes.keys().all(is_name),
            "route",
            "takes names of up to 64 small letters, digits, `_` and `-`",
        )
    }
}

/// The shape of a route's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteKind {
    /// A webhook that takes plain JSON.
    Json,
    /// A workflow's webhook in Microsoft Teams.
    Teams,
    /// An incoming webhook in Slack.
    Slack,
    /// A topic of an ntfy server.
    Ntfy,
    /// E-mail over SMTP.
    Mail,
}

impl RouteKind {
    /// Reads the `url` of a route of this kind. The refusal does not quote it.
    pub(crate) fn address(self, url: &str) -> Result<Uri, InvalidSetting> {
        let (schemes, rule) = match self {
            Self::Mail => (["smtp", "smtps"], "must be smtp:// or smtps:// and then HOST:PORT"),
            _ => (["http", "https"], "must be an address that starts with http:// or https://"),
        };
        let fits = |uri: &Uri| {
            let authority = uri.authority().map_or("", |authority| authority.as_str());
            let host = uri.host().unwrap_or_default();
            let has_port = !authority.ends_with(host);
            uri.scheme_str().is_some_and(|scheme| schemes.contains(&scheme))
                && !host.is_empty()
                && has_port == uri.port().is_some()
                && !(self == Self::Mail && authority.contains('@'))
        };
        url.trim().parse().ok().filter(fits).ok_or(InvalidSetting { key: "url", rule })
    }
}

/// One `[notify.route.NAME]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// The shape of its messages.
    pub kind: RouteKind,
    /// The webhook's address, or the mail server's.
    pub url: Option<Secret>,
    /// A file that holds the address; it wins over `url`.
    pub url_file: Option<PathBuf>,
    /// A PEM file of the authority to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A webhook's bearer token.
    pub token: Option<Secret>,
    /// A file that holds the token; it wins over `token`.
    pub token_file: Option<PathBuf>,

    /// The sender of mail.
    pub from: Option<String>,
    /// The recipients of mail.
    #[serde(default)]
    pub to: Vec<String>,
    /// The login at the mail server.
    pub username: Option<String>,
    /// Its password.
    pub password: Option<Secret>,
    /// A file that holds the password; it wins over `password`.
    pub password_file: Option<PathBuf>,
    /// Whether mail goes without TLS, as to a relay in the plant. There can then be no login.
    #[serde(default)]
    pub unencrypted: bool,

    /// The assets that it is told of. Unset, it is told of all.
    assets: Option<Vec<Pattern>>,
    /// Whether it is told of their calls and outages.
    #[serde(default = "yes")]
    pub calls: bool,
    /// Whether it is told of a lost broker, and of a store that cannot be written.
    #[serde(default = "yes")]
    pub service: bool,
    /// The hours of each day in which its messages wait.
    quiet_hours: Option<Hours>,
    /// The days on which they wait.
    #[serde(default)]
    quiet_days: Vec<Day>,
    /// How often it is reminded of a call that is not acknowledged. At least 1 second.
    #[serde(default, with = "humantime_serde")]
    pub remind_every: Option<Duration>,
    /// The time of day of its digest of low-priority alarms.
    pub digest_at: Option<Time>,
}

fn yes() -> bool {
    true
}

impl Route {
    /// Whether it is told of this asset.
    pub fn covers(&self, asset: &str) -> bool {
        self.assets.as_ref().is_none_or(|all| all.iter().any(|pattern| pattern.matches(asset)))
    }

    /// Whether its messages wait at this time in the plant's zone.
    pub fn is_quiet(&self, local: DateTime) -> bool {
        let today = local.weekday().to_monday_zero_offset();
        self.quiet_days.iter().any(|&day| day as i8 == today)
            || self.quiet_hours.is_some_and(|hours| hours.contains(local.time()))
    }

    fn validate(&self) -> Result<(), InvalidSetting> {
        require(self.url.is_some() || self.url_file.is_some(), "url", "or `url_file` must be set")?;
        if let Some(url) = &self.url {
            self.kind.address(url.expose())?;
        }
        let has_assets = self.assets.as_ref().is_none_or(|assets| !assets.is_empty());
        require(has_assets, "assets", "is empty: leave it out for all, or set `calls = false`")?;
        let is_slow = self.remind_every.is_none_or(|every| every.as_secs() >= 1);
        require(is_slow, "remind_every", "must be at least 1s")?;
        let is_ever_open = (0..7).any(|n| self.quiet_days.iter().all(|&day| day as i8 != n));
        require(is_ever_open, "quiet_days", "must leave a day on which to send")?;

        let has_password = self.password.is_some() || self.password_file.is_some();
        if self.kind != RouteKind::Mail {
            let of_mail = [
                ("from", self.from.is_some()),
                ("to", !self.to.is_empty()),
                ("username", self.username.is_some()),
                ("password", has_password),
                ("unencrypted", self.unencrypted),
            ];
            let unset = |(key, is_set): (_, bool)| require(!is_set, key, "is only for mail");
            return of_mail.into_iter().try_for_each(unset);
        }
        self.mailboxes()?;
        let has_token = self.token.is_some() || self.token_file.is_some();
        require(!has_token, "token", "is only for webhooks")?;
        require(self.username.is_some() == has_password, "username", "and `password` go together")?;
        require(!(self.unencrypted && has_password), "unencrypted", "would expose the password")
    }

    /// The sender and the recipients of mail.
    pub(crate) fn mailboxes(&self) -> Result<(Mailbox, Vec<Mailbox>), InvalidSetting> {
        let from = self.from.as_ref().and_then(|from| from.parse().ok());
        let from = from.ok_or(InvalidSetting { key: "from", rule: "must be an e-mail address" })?;
        let to: Option<Vec<_>> = self.to.iter().map(|to| to.parse().ok()).collect();
        let rule = r#"must list e-mail addresses, such as ["a@example.com", "b@example.com"]"#;
        Ok((from, to.filter(|to| !to.is_empty()).ok_or(InvalidSetting { key: "to", rule })?))
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// A stretch of each day, which may pass midnight.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Hours {
    from: Time,
    to: Time,
}

impl Hours {
    fn contains(self, time: Time) -> bool {
        if self.from < self.to {
            self.from <= time && time < self.to
        } else {
            self.from <= time || time < self.to
        }
    }
}

impl TryFrom<String> for Hours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim()).ok();
        match text.split_once('-').map(|(from, to)| (time(from), time(to))) {
            Some((Some(from), Some(to))) if from != to => Ok(Self { from, to }),
            _ => Err(r#"hours are two different times from 00:00 to 23:59, as in "22:00-06:00""#),
        }
    }
}
