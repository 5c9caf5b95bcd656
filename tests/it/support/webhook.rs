//! A stand-in for a webhook, on loopback.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::until;

/// A request, with its headers' names in small letters.
#[derive(Debug, Clone)]
pub struct Posted {
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Posted {
    pub fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Default)]
struct Shared {
    posted: Vec<Posted>,
    answers: VecDeque<String>,
}

/// It keeps every request, and answers 200 unless told otherwise.
pub struct Webhook {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Webhook {
    /// The part of its address that must never be shown.
    pub const SECRET: &str = "T0-s3cr3t";

    pub fn start() -> Self {
        Self::serve("http://127.0.0.1", None)
    }

    /// Over TLS, with a certificate for `localhost`.
    pub fn secure(certified: &rcgen::CertifiedKey<rcgen::KeyPair>) -> Self {
        #[allow(deprecated, reason = "ring is the provider of all TLS here")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::try_from(certified.signing_key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certified.cert.der().clone()], key);
        Self::serve("https://localhost", Some(Arc::new(config.unwrap())))
    }

    fn serve(origin: &str, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{origin}:{}/{}", listener.local_addr().unwrap().port(), Self::SECRET);
        let webhook = Self { url, shared: Arc::default() };
        let shared = webhook.shared.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(session) => answer(StreamOwned::new(session, stream), &shared),
                    None => answer(stream, &shared),
                };
            }
        });
        webhook
    }

    /// Has a coming request answered with this status, and any headers after it.
    pub fn answer_once(&self, head: &str) {
        self.shared.lock().unwrap().answers.push_back(head.to_owned());
    }

    pub fn posted(&self) -> Vec<Posted> {
        self.shared.lock().unwrap().posted.clone()
    }

    /// Waits for the request with this index, and gives it.
    #[track_caller]
    pub fn await_post(&self, index: usize) -> Posted {
        until("a request to the webhook", || self.posted().len() > index);
        self.posted().remove(index)
    }
}

fn answer(stream: impl Read + Write, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let line = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.clone();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> =
        headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let body = io::read_to_string((&mut reader).take(length))?;

    let mut shared = shared.lock().unwrap();
    let status = shared.answers.pop_front().unwrap_or("200 OK".to_owned());
    // As many servers' error pages do, it quotes the request.
    let answer = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{line}", line.len());
    shared.posted.push(Posted { line, headers, body });
    reader.get_mut().write_all(answer.as_bytes())?;
    reader.get_mut().flush()
}
