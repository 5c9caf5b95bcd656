//! The byte stream under a connection: TCP, TLS and websockets.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use async_tungstenite::tungstenite::ClientRequestBuilder;
use rumqttc::tokio_rustls::TlsConnector;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::Error;
use crate::config::Broker;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Checks that the password, certificates and key can be read. Each connection reads them afresh,
/// so that they can be renewed without a restart.
pub fn check_files(broker: &Broker) -> Result<(), Error> {
    broker.secret()?;
    if broker.address().tls {
        tls_config(broker)?;
    }
    Ok(())
}

pub(super) async fn open(broker: &Broker) -> Result<Box<dyn Stream>, Error> {
    let url = broker.address();
    let tcp = TcpStream::connect((url.host.as_str(), url.port)).await;
    let tcp = tcp.map_err(|cause| Error::Unreachable(url.to_string(), cause))?;
    // Otherwise a QoS 1 round trip waits some 20 ms for a delayed acknowledgement.
    tcp.set_nodelay(true)?;
    let mut stream: Box<dyn Stream> = Box::new(tcp);
    if url.tls {
        let name = ServerName::try_from(url.host.clone());
        let name = name.map_err(|cause| Error::Untrusted(cause.to_string()))?;
        let connector = TlsConnector::from(Arc::new(tls_config(broker)?));
        stream = Box::new(connector.connect(name, stream).await?);
    }
    if url.websocket.is_some() {
        let failed = |cause: &dyn Display| Error::Websocket(cause.to_string());
        let uri = url.to_string().parse().map_err(|cause| failed(&cause))?;
        let request = ClientRequestBuilder::new(uri).with_sub_protocol("mqtt");
        let handshake = async_tungstenite::tokio::client_async(request, stream).await;
        let (socket, _) = handshake.map_err(|cause| failed(&cause))?;
        stream = Box::new(ws_stream_tungstenite::WsStream::new(socket));
    }
    Ok(stream)
}

fn tls_config(broker: &Broker) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = &broker.ca_file {
        for certificate in certificates(path)? {
            roots.add(certificate).map_err(|cause| unusable(path, cause))?;
        }
    } else {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is far lighter to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots);
    let (Some(chain), Some(key_file)) = (&broker.cert_file, &broker.key_file) else {
        return Ok(builder.with_no_client_auth());
    };
    // The parser's own message may quote a line of the key.
    let pem = std::fs::read(key_file).map_err(|cause| unusable(key_file, cause))?;
    let key = PrivateKeyDer::from_pem_slice(&pem)
        .map_err(|_| unusable(key_file, "it holds no unencrypted PEM private key"))?;
    builder.with_client_auth_cert(certificates(chain)?, key).map_err(|e| unusable(key_file, e))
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
