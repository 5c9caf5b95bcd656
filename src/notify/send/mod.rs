//! Delivering a message. No error that leaves here holds an address, a token or a password.

mod mail;
mod shapes;
mod webhook;

use std::path::Path;
use std::time::Duration;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use self::mail::Mail;
use self::webhook::Webhook;
use super::message::clip;
use super::{Failure, Message};
use crate::config::{Route, RouteKind, Secret, hide_addresses};
use crate::engine::InvalidSetting;

/// How long an endpoint may take to answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// The bytes of a cause, which may quote a server.
const CAUSE_BYTES: usize = 300;

/// The key of a setting that cannot be used, and why not.
type Unusable = (&'static str, String);

/// The way to one route's endpoint.
pub struct Sender {
    channel: Channel,
    /// What a library or a server might quote, and must not be passed on.
    secrets: Vec<Secret>,
}

enum Channel {
    Webhook(Webhook),
    Mail(Box<Mail>),
}

impl Sender {
    /// Reads the files that `route` names.
    pub(super) fn open(route: &Route) -> Result<Self, Unusable> {
        let url = secret("url_file", &route.url, route.url_file.as_deref())?;
        let address = route.kind.address(url.as_ref().map_or("", Secret::expose));
        let address = address.map_err(unusable)?;
        let roots = roots(route.ca_file.as_deref())?;
        if route.kind == RouteKind::Mail {
            let password =
                secret("password_file", &route.password, route.password_file.as_deref())?;
            let mail = Mail::open(route, &address, password.as_ref(), &roots)?;
            let channel = Channel::Mail(Box::new(mail));
            return Ok(Self { channel, secrets: Vec::from_iter(password) });
        }
        let token = secret("token_file", &route.token, route.token_file.as_deref())?;
        let secrets = Vec::from_iter(address.host().map(Secret::new));
        let webhook = Webhook::open(route.kind, address, token.as_ref(), &roots)?;
        Ok(Self { channel: Channel::Webhook(webhook), secrets })
    }

    /// Sends a message, and waits until the endpoint has taken it or failed to.
    pub fn send(&self, message: &Message) -> Result<(), Failure> {
        let sent = match &self.channel {
            Channel::Webhook(webhook) => webhook.send(message),
            Channel::Mail(mail) => mail.send(message),
        };
        sent.map_err(|Failure { mut cause, retry }| {
            for secret in self.secrets.iter().filter(|secret| !secret.expose().is_empty()) {
                cause = cause.replace(secret.expose(), "<secret>");
            }
            if cause.contains("UnknownIssuer") {
                cause += "; name the authority that signed it in `ca_file`";
            }
            Failure { cause: clip(&cause, CAUSE_BYTES), retry }
        })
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
    // The address itself is easily put where its file's name belongs.
    Secret::resolve(inline.as_ref(), file)
        .map_err(|error| (file_key, hide_addresses(&format!("is of no use: {error}"))))
}

/// The authorities to trust: those in `ca_file`, or else the system's.
fn roots(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, Unusable> {
    let is_usable = |root: &CertificateDer<'_>| RootCertStore::empty().add(root.clone()).is_ok();
    let Some(path) = ca_file else {
        return Ok(rustls_native_certs::load_native_certs()
            .certs
            .into_iter()
            .filter(is_usable)
            .collect());
    };
    let pem =
        std::fs::read(path).map_err(|cause| ("ca_file", format!("cannot be read: {cause}")))?;
    let roots: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().filter(is_usable).collect();
    if roots.is_empty() {
        return Err(("ca_file", "holds no PEM certificate".to_owned()));
    }
    Ok(roots)
}
