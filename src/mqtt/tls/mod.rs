//! TLS as the settings ask for it.

mod certificate;
mod verifier;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use self::certificate::Certificate;
use self::verifier::Verifier;
use super::Error;
use crate::config::Broker;

pub(super) fn config(broker: &Broker) -> Result<ClientConfig, Error> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is far lighter to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = match &broker.ca_file {
        Some(path) => {
            Verifier::of(certificates(path)?, algorithms).map_err(|cause| unusable(path, cause))?
        }
        None => Verifier::of_system(algorithms),
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (&broker.cert_file, &broker.key_file) {
        (Some(chain), Some(key)) => {
            let identity = SingleCertAndKey::from(identity(chain, key, &provider)?);
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        _ => builder.with_no_client_auth(),
    };
    config.alpn_protocols.extend(alpn(broker).map(Vec::from));
    Ok(config)
}

/// The protocol to name in the handshake. On port 443, AWS IoT Core takes MQTT only by its name.
fn alpn(broker: &Broker) -> Option<&str> {
    let url = broker.address();
    let host = url.host.to_ascii_lowercase();
    let is_aws = host.trim_end_matches(".cn").ends_with(".amazonaws.com");
    if broker.alpn.is_some() || !is_aws || url.port != 443 || url.websocket.is_some() {
        broker.alpn.as_deref()
    } else if broker.cert_file.is_some() {
        Some("x-amzn-mqtt-ca")
    } else {
        Some("mqtt")
    }
}

/// This client's certificate and key. rustls's own check of the pair refuses version 1.
fn identity(
    cert_file: &Path,
    key_file: &Path,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, Error> {
    let chain = certificates(cert_file)?;
    let own = Certificate::parse(&chain[0]).map_err(|cause| unusable(cert_file, cause))?;
    // The parser's own message may quote a line of the key.
    let pem = std::fs::read(key_file).map_err(|cause| unusable(key_file, cause))?;
    let key = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
        unusable(key_file, "it holds no unencrypted PEM private key; `openssl pkey` decrypts one")
    })?;
    let key = provider.key_provider.load_private_key(key);
    let key = key.map_err(|cause| unusable(key_file, cause))?;
    if key.public_key().is_some_and(|public| *public != *own.key.der) {
        return Err(unusable(key_file, "it is not the key of `broker.cert_file`"));
    }
    Ok(CertifiedKey::new(chain, key))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let pem = std::fs::read(path).map_err(|cause| unusable(path, cause))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(unusable(path, "it holds no PEM certificate")),
    }
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::Certificate { path: path.to_owned(), cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_protocol_is_named_only_where_it_is_set_or_needed() {
        for (url, set, expected) in [
            ("mqtts://a-ats.iot.eu-west-1.amazonaws.com:443", None, Some("x-amzn-mqtt-ca")),
            ("mqtts://a-ats.iot.eu-west-1.amazonaws.com", None, None),
            ("wss://a-ats.iot.eu-west-1.amazonaws.com/mqtt", None, None),
            ("mqtts://plant.example:443", None, None),
            ("mqtts://plant.example:443", Some("mqtt"), Some("mqtt")),
        ] {
            let broker = Broker {
                url: url.parse().ok(),
                cert_file: Some("client.pem".into()),
                alpn: set.map(String::from),
                ..Broker::default()
            };
            assert_eq!(alpn(&broker), expected, "{url}");
        }
    }
}
