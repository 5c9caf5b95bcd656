//! Sending e-mail over SMTP.

use http::Uri;
use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::response::Category;
use lettre::transport::smtp::{
    self, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT, SmtpTransportBuilder,
};
use lettre::{Address, SmtpTransport, Transport};
use rustls::pki_types::CertificateDer;

use super::{PATIENCE, Unusable, hiding, unusable};
use crate::config::{Route, Secret};
use crate::notify::{Failure, Message, Retry};

pub struct Mail {
    from: Mailbox,
    to: Vec<Mailbox>,
    server: SmtpTransportBuilder,
    password: Option<Secret>,
}

impl Mail {
    pub fn open(
        route: &Route,
        address: &Uri,
        password: Option<Secret>,
        roots: &[CertificateDer<'_>],
    ) -> Result<Self, Unusable> {
        let (from, to) = route.mailboxes().map_err(unusable)?;
        let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
        let tls =
            tls(host, roots).map_err(|error| ("ca_file", format!("is of no use: {error}")))?;
        let (tls, usual_port) = match address.scheme_str() {
            Some("smtps") => (Tls::Wrapper(tls), SUBMISSIONS_PORT),
            _ if route.unencrypted => (Tls::None, SMTP_PORT),
            _ => (Tls::Required(tls), SUBMISSION_PORT),
        };
        let mut server = SmtpTransport::builder_dangerous(host)
            .port(address.port_u16().unwrap_or(usual_port))
            .tls(tls)
            .timeout(Some(PATIENCE));
        if let Some((user, password)) = route.username.clone().zip(password.as_ref()) {
            server = server.credentials(Credentials::new(user, password.expose().to_owned()));
        }
        Ok(Self { from, to, server, password })
    }

    pub fn send(&self, message: &Message) -> Result<(), Failure> {
        let mail = self.compose(message).map_err(|error| Failure::new(error.to_string()))?;
        let is_meant = |to: &&Address| {
            message.only_for.is_empty() || message.only_for.contains(&to.to_string())
        };
        let to: Vec<_> = self.to.iter().map(|to| &to.email).filter(is_meant).cloned().collect();
        let Err(error) = self.deliver(&mail, &to) else { return Ok(()) };
        let not_taken = Failure::new(format!("the mail was not taken: {}", self.in_words(&error)));
        // The codes x3x are about the login, which more attempts would only help to lock.
        let is_refusal = error.status().is_some_and(|code| code.category != Category::Unspecified3);
        if !is_refusal || self.to.len() == 1 {
            return Err(not_taken);
        }

        // One mailbox that is full or gone must not keep a call from the others.
        let refusal = |to: Address| {
            let error = self.deliver(&mail, std::slice::from_ref(&to)).err()?;
            Some((to, error))
        };
        let refusals: Vec<_> = to.into_iter().filter_map(refusal).collect();
        let Some((first, error)) = refusals.first() else { return Ok(()) };
        if refusals.len() == self.to.len() {
            return Err(not_taken);
        }
        let cause = format!("the mail did not reach {first}: {}", self.in_words(error));
        let deferred = refusals.iter().filter(|(_, error)| !error.is_permanent());
        let deferred: Vec<_> = deferred.map(|(to, _)| to.to_string()).collect();
        let retry = if deferred.is_empty() { Retry::Never } else { Retry::For(deferred) };
        Err(Failure { cause, retry })
    }

    /// Hands a mail to the server, for all of `to` or for none.
    fn deliver(&self, mail: &lettre::Message, to: &[Address]) -> Result<(), smtp::Error> {
        // Those who had deferred it may since have been taken off the route.
        let Ok(envelope) = Envelope::new(Some(self.from.email.clone()), to.to_vec()) else {
            return Ok(());
        };
        self.server.clone().build().send_raw(&envelope, &mail.formatted()).map(drop)
    }

    fn in_words(&self, error: &smtp::Error) -> String {
        hiding(self.password.as_ref().map(Secret::expose), error)
    }

    fn compose(&self, message: &Message) -> Result<lettre::Message, lettre::error::Error> {
        // RFC 3834 keeps out-of-office replies away by this header.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let mut mail = lettre::Message::builder()
            .from(self.from.clone())
            // A reader would decode a name that looks like an encoded word.
            .subject(message.title.replace("=?", "= ?"))
            .message_id(Some(format!("<{}@{}>", message.id, self.from.email.domain())))
            .raw_header(HeaderValue::new(automatic, "auto-generated".to_owned()))
            .header(ContentType::TEXT_PLAIN);
        for recipient in &self.to {
            mail = mail.to(recipient.clone());
        }
        mail.body(format!("{}\n\n{}\n", message.lines.join("\n"), message.link))
    }
}

fn tls(host: &str, roots: &[CertificateDer<'_>]) -> Result<TlsParameters, smtp::Error> {
    let mut tls = TlsParameters::builder(host.to_owned()).certificate_store(CertificateStore::None);
    for root in roots {
        tls = tls.add_root_certificate(Certificate::from_der(root.to_vec())?);
    }
    tls.build_rustls()
}
