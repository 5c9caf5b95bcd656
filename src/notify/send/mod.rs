//! Delivering a message. No error that leaves here holds an address, a token or a password.

mod mail;
mod shapes;
mod webhook;

use std::cell::OnceCell;
use std::path::Path;
use std::time::Duration;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use self::mail::Mail;
use self::webhook::Webhook;
use super::message::clip;
use super::{Failure, Message};
use crate::config::{Route, RouteKind, Secret};
use crate::engine::InvalidSetting;

/// How long a webhook may take to answer, and a mail server for each step.
const PATIENCE: Duration = Duration::from_secs(30);
/// The bytes of a cause, which may quote a server.
const CAUSE_BYTES: usize = 300;

/// The key of a setting that cannot be used, and why not.
type Unusable = (&'static str, String);

/// The way to one route's endpoint.
pub struct Sender(Channel);

enum Channel {
    Webhook(Webhook),
    Mail(Box<Mail>),
}

impl Sender {
    /// Reads the files that `route` names.
    pub(super) fn open(route: &Route, authorities: &Authorities) -> Result<Self, Unusable> {
        let url = secret("url_file", &route.url, route.url_file.as_deref())?;
        let address = route.kind.address(url.as_ref().map_or("", Secret::expose));
        let address = address.map_err(unusable)?;
        let roots = authorities.roots(route.ca_file.as_deref())?;
        if route.kind == RouteKind::Mail {
            let password =
                secret("password_file", &route.password, route.password_file.as_deref())?;
            let mail = Mail::open(route, &address, password, &roots)?;
            return Ok(Self(Channel::Mail(Box::new(mail))));
        }
        let token = secret("token_file", &route.token, route.token_file.as_deref())?;
        let webhook = Webhook::open(route.kind, address, token.as_ref(), &roots)?;
        Ok(Self(Channel::Webhook(webhook)))
    }

    /// Sends a message, and waits until the endpoint has taken it or failed to.
    pub fn send(&self, message: &Message) -> Result<(), Failure> {
        let sent = match &self.0 {
            Channel::Webhook(webhook) => webhook.send(message),
            Channel::Mail(mail) => mail.send(message),
        };
        sent.map_err(|Failure { mut cause, retry }| {
            if cause.contains("UnknownIssuer") {
                cause += "; name the authority that signed it in `ca_file`";
            }
            Failure { cause: clip(&cause, CAUSE_BYTES), retry }
        })
    }
}

/// The words of a library or a server, without a `secret` that they may quote.
fn hiding(secret: Option<&str>, words: impl ToString) -> String {
    match secret {
        Some(secret) if !secret.is_empty() => words.to_string().replace(secret, "<secret>"),
        _ => words.to_string(),
    }
}

fn unusable(InvalidSetting { key, rule }: InvalidSetting) -> Unusable {
    (key, rule.to_owned())
}

fn secret(
    file_key: &'static str,
    inline: &Option<Secret>,
    file: Option<&Path>,
) -> Result<Option<Secret>, Unusable> {
    // The file's name is left out, as the secret itself is easily put in its place.
    Secret::resolve(inline.as_ref(), file)
        .map_err(|error| (file_key, format!("names a file that cannot be read: {}", error.cause)))
}

/// The authorities that routes trust. The system's are read once, if any route needs them.
#[derive(Default)]
pub(super) struct Authorities {
    system: OnceCell<Vec<CertificateDer<'static>>>,
}

impl Authorities {
    /// Those in `ca_file`, or else the system's.
    fn roots(&self, ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, Unusable> {
        let Some(path) = ca_file else {
            let load = || usable(rustls_native_certs::load_native_certs().certs);
            return Ok(self.system.get_or_init(load).clone());
        };
        let pem =
            std::fs::read(path).map_err(|cause| ("ca_file", format!("cannot be read: {cause}")))?;
        let roots = usable(CertificateDer::pem_slice_iter(&pem).flatten());
        if roots.is_empty() {
            return Err(("ca_file", "holds no PEM certificate".to_owned()));
        }
        Ok(roots)
    }
}

fn usable(
    roots: impl IntoIterator<Item = CertificateDer<'static>>,
) -> Vec<CertificateDer<'static>> {
    roots.into_iter().filter(|root| RootCertStore::empty().add(root.clone()).is_ok()).collect()
}
