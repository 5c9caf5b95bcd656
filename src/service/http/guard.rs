//! Who may ask what.
//!
//! | Listening on | Token | Page and API | Metrics |
//! |---|---|---|---|
//! | loopback | none | by a local name | by a local name |
//! | loopback | set | with the token | by a local name, or with the token |
//! | elsewhere | none | off | open |
//! | elsewhere | set | with the token | open |

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Failure;
use crate::config::{Http, Secret};

/// Shorter tokens can be guessed over a network.
const MIN_TOKEN_CHARS: usize = 16;

/// Names are escaped wherever they are shown. Should one ever slip through, it still cannot run.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
     connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Guard {
    token: Option<Secret>,
    on_loopback: bool,
}

impl Guard {
    pub fn new(settings: &Http) -> anyhow::Result<Arc<Self>> {
        let token = Secret::resolve(settings.token.as_ref(), settings.token_file.as_deref())?;
        anyhow::ensure!(
            token.as_ref().is_none_or(|token| token.expose().chars().count() >= MIN_TOKEN_CHARS),
            "the token in `http.token` or `http.token_file` must have at least {MIN_TOKEN_CHARS} characters"
        );
        let on_loopback = settings.listen.ip().to_canonical().is_loopback();
        if token.is_none() && !on_loopback {
            tracing::warn!("{PAGE_IS_OFF}");
        }
        Ok(Arc::new(Self { token, on_loopback }))
    }

    /// Whether the token came as a bearer token, or as the password of any user.
    fn has_token(&self, headers: &HeaderMap) -> bool {
        let offered = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let (Some(token), Some((scheme, credentials))) = (&self.token, offered) else {
            return false;
        };
        if scheme.eq_ignore_ascii_case("basic") {
            let pair = BASE64_STANDARD.decode(credentials.trim()).unwrap_or_default();
            pair.splitn(2, |byte| *byte == b':')
                .nth(1)
                .is_some_and(|password| token.matches(password))
        } else {
            scheme.eq_ignore_ascii_case("bearer") && token.matches(credentials.trim().as_bytes())
        }
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Failure> {
        match self.token {
            Some(_) if self.has_token(headers) => Ok(()),
            Some(_) => Err(Failure::new(StatusCode::UNAUTHORIZED, NEEDS_TOKEN)),
            None if !self.on_loopback => Err(Failure::new(StatusCode::FORBIDDEN, PAGE_IS_OFF)),
            None if has_local_name(headers) => Ok(()),
            None => Err(Failure::new(StatusCode::FORBIDDEN, FOREIGN_NAME)),
        }
    }
}

const NEEDS_TOKEN: &str =
    "give the token as the password, with any user name, or as a bearer token";
const PAGE_IS_OFF: &str =
    "the page and the API are off: beyond loopback they need `http.token` or `http.token_file`";
const FOREIGN_NAME: &str =
    "without `http.token`, isowatch answers only to localhost or an IP address";

/// Guards the page and the API.
pub async fn private(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    guard.admit(request.headers())?;
    if ![Method::GET, Method::HEAD].contains(request.method()) && !is_same_origin(request.headers())
    {
        return Err(Failure::new(
            StatusCode::FORBIDDEN,
            "another site's page may not send commands",
        ));
    }
    Ok(next.run(request).await)
}

/// Guards the metrics, which name the assets.
pub async fn metrics(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if guard.on_loopback && !has_local_name(request.headers()) {
        guard.admit(request.headers())?;
    }
    Ok(next.run(request).await)
}

/// Adds the headers that every answer carries.
pub async fn harden(mut response: Response) -> impl IntoResponse {
    if response.status() == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static("Basic realm=\"isowatch\", charset=\"UTF-8\"");
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    let policy = HeaderValue::from_static(CONTENT_POLICY);
    response.headers_mut().entry(header::CONTENT_SECURITY_POLICY).or_insert(policy);
    let headers = [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Whether we were asked by a name that no stranger's DNS can point here. A page that has rebound
/// its own name to loopback still sends that name.
fn has_local_name(headers: &HeaderMap) -> bool {
    let Some(Ok(authority)) = text(headers, "host").map(str::parse::<Authority>) else {
        return false;
    };
    let host = authority.host().to_ascii_lowercase();
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || ["localhost", "host.docker.internal"].contains(&host.as_str())
}

/// Whether a browser sent this from our own page, or no browser sent it.
fn is_same_origin(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host"))
        }
        (None, None) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(listen: &str, token: Option<&str>) -> anyhow::Result<Arc<Guard>> {
        Guard::new(&Http {
            listen: listen.parse()?,
            token: token.map(Secret::new),
            token_file: None,
        })
    }

    #[test]
    fn beyond_loopback_only_the_token_opens_the_page() {
        let headers = HeaderMap::from_iter([
            (header::HOST, HeaderValue::from_static("localhost")),
            (header::AUTHORIZATION, HeaderValue::from_static("Bearer 0123456789abcdef")),
        ]);
        let refusal = |listen, token| {
            guard(listen, token).unwrap().admit(&headers).err().map(|failure| failure.0)
        };
        assert_eq!(refusal("[::1]:80", None), None);
        assert_eq!(refusal("0.0.0.0:80", None), Some(StatusCode::FORBIDDEN));
        assert_eq!(refusal("[::]:80", Some("fedcba9876543210")), Some(StatusCode::UNAUTHORIZED));
        assert_eq!(refusal("0.0.0.0:80", Some("0123456789abcdef")), None);
    }

    #[test]
    fn a_short_or_empty_token_is_refused() {
        assert!(
            guard("0.0.0.0:80", Some("")).is_err() && guard("0.0.0.0:80", Some("admin")).is_err()
        );
    }
}
