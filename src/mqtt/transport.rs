//! The byte stream under a connection: TCP, TLS and websockets.

use std::fmt::Display;
use std::sync::Arc;

use async_tungstenite::tungstenite::ClientRequestBuilder;
use rumqttc::tokio_rustls::TlsConnector;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::{Error, tls};
use crate::config::Broker;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Checks that the password, certificates and key can be read. Each connection reads them afresh,
/// so that they can be renewed without a restart.
pub fn check_files(broker: &Broker) -> Result<(), Error> {
    broker.secret()?;
    if broker.address().tls {
        tls::config(broker)?;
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
        let name = name.map_err(|cause| Error::Tls(cause.to_string()))?;
        let connector = TlsConnector::from(Arc::new(tls::config(broker)?));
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
