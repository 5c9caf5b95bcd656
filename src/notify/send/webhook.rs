//! Posting to a webhook.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, RETRY_AFTER};
use http::{HeaderValue, StatusCode, Uri};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use rustls::pki_types::CertificateDer;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{PATIENCE, Unusable, hiding, shapes};
use crate::config::{RouteKind, Secret};
use crate::notify::{Failure, Message, Retry};

pub struct Webhook {
    kind: RouteKind,
    address: Uri,
    authorization: Option<HeaderValue>,
    agent: Agent,
}

impl Webhook {
    pub fn open(
        kind: RouteKind,
        address: Uri,
        token: Option<&Secret>,
        roots: &[CertificateDer<'_>],
    ) -> Result<Self, Unusable> {
        let authorization = token.map(|token| format!("Bearer {}", token.expose().trim()).parse());
        let authorization =
            authorization.transpose().map_err(|_| ("token", "must be one line".to_owned()))?;
        let roots: Vec<_> =
            roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        #[allow(deprecated, reason = "ring is the provider of all TLS here")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(provider);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(PATIENCE))
            .http_status_as_error(false)
            // A redirect would hand the message to an address that nobody has set.
            .max_redirects(0)
            .max_idle_connections(0)
            .user_agent(concat!("isowatch/", env!("CARGO_PKG_VERSION")));
        Ok(Self { kind, address, authorization, agent: config.build().new_agent() })
    }

    pub fn send(&self, message: &Message) -> Result<(), Failure> {
        let shapes::Post { headers, body } = shapes::post(self.kind, message);
        let mut request = self.agent.post(&self.address);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let response = request.send(body);
        let response =
            response.map_err(|error| Failure::new(in_words(error, self.address.host())))?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let asked = asked.and_then(|text| pause(text, Timestamp::now())).unwrap_or_default();
        let is_too_large = status == StatusCode::PAYLOAD_TOO_LARGE;
        // The answer's body is left out, as an error page often quotes the address.
        let cause = format!("the webhook answered {status}{}", advice(status));
        Err(Failure {
            cause,
            retry: if is_too_large { Retry::InParts } else { Retry::After(asked) },
        })
    }
}

fn in_words(error: ureq::Error, host: Option<&str>) -> String {
    match error {
        ureq::Error::Timeout(_) => format!("no answer within {} seconds", PATIENCE.as_secs()),
        ureq::Error::Io(cause) => format!("cannot reach the webhook: {}", hiding(host, cause)),
        // These quote the address.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "its address cannot be used".to_owned(),
        other => format!("cannot reach the webhook: {}", hiding(host, other)),
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..400 => "; redirects are not followed, so set `url` to the final address",
        400 | 415 | 422 => "; check the route's `kind`",
        401 | 403 => "; check the route's `url` and `token`",
        404 | 405 | 410 => "; check the route's `url`",
        _ => "",
    }
}

/// The pause that a `Retry-After` header asks for, in seconds or until a date.
fn pause(header: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.parse() {
        return Some(Duration::from_secs(seconds));
    }
    DateTimeParser::new().parse_timestamp(header).ok()?.duration_since(now).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_is_hidden_only_in_the_words_of_a_library() {
        let error = ureq::Error::Io(std::io::Error::other("not valid for webhook"));
        let words = in_words(error, Some("webhook"));
        assert_eq!(words, "cannot reach the webhook: not valid for <secret>");
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-03-02T08:00:00Z".parse().unwrap();
        let headers =
            ["90", "Mon, 02 Mar 2026 08:02:00 GMT", "Mon, 02 Mar 2026 07:00:00 GMT", "-1"];
        let pauses = headers.map(|header| pause(header, now).map(|pause| pause.as_secs()));
        assert_eq!(pauses, [Some(90), Some(120), None, None]);
    }
}
