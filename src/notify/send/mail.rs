//! Sending e-mail over SMTP.

use http::Uri;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::response::Category;
use lettre::transport::smtp::{
    self, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT, SmtpTransportBuilder,
};
use lettre::{SmtpTransport, Transport};
use rustls::pki_types::CertificateDer;

use super::{PATIENCE, Unusable, unusable};
use crate::config::{Route, Secret};
use crate::notify::{Failure, Message, Retry};

pub struct Mail {
    from: Mailbox,
    to: Vec<Mailbox>,
    server: SmtpTransportBuilder,
}

impl Mail {
    pub fn open(
        route: &Route,
        address: &Uri,
        password: Option<&Secret>,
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
        if let Some((user, password)) = route.username.clone().zip(password) {
            server = server.credentials(Credentials::new(user, password.expose().to_owned()));
        }
        Ok(Self { from, to, server })
    }

    pub fn send(&self, message: &Message) -> Result<(), Failure> {
        let mail = self.compose(message).map_err(|error| Failure::new(error.to_string()))?;
        let Err(error) = self.server.clone().build().send(&mail) else { return Ok(()) };
        // One mailbox that is full or gone must not keep a call from the others.
        // The codes x3x are about the login, which a second attempt would only help to lock.
        let is_refusal = error.status().is_some_and(|code| code.category != Category::Unspecified3)
            && self.to.len() > 1;
        if is_refusal
            && self.server.clone().allow_partial_recipients(true).build().send(&mail).is_ok()
        {
            let cause = format!("the mail may not have reached every recipient: {error}");
            return Err(Failure { cause, retry: Retry::Never });
        }
        Err(Failure::new(format!("the mail was not taken: {error}")))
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
