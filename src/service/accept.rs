//! Taking connections on a port.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use super::status::telemetry::Throttle;

/// The pause after a failed accept, as when no file can be opened.
const PAUSE: Duration = Duration::from_millis(100);

/// Waits for the next client, through any failures, which are logged under the `server`'s name.
pub async fn accept(
    listener: &TcpListener,
    server: &str,
    log: &Throttle,
) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(client) => return client,
            Err(error) if log.allows() => tracing::warn!("{server} cannot take a client: {error}"),
            Err(_) => {}
        }
        tokio::time::sleep(PAUSE).await;
    }
}
