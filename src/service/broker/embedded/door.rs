//! The embedded broker's public port, which passes each connection on to rmqtt.
//!
//! A mosquitto bridge announces itself by setting the top bit of the protocol level. rmqtt hangs up
//! on that without an answer, so the bridge never learns to try without. Here the bit is cleared.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::service::accept::accept;
use crate::service::status::telemetry::Throttle;

const CONNECT: u8 = 0x10;
const BRIDGE: u8 = 0x80;
/// The first byte of a TLS handshake.
const TLS: u8 = 0x16;
/// How long a client may take to start its CONNECT.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// The buffer of each direction.
const BUFFER_BYTES: usize = 16 << 10;

/// Serves `door` until it is dropped.
pub async fn serve(door: TcpListener, broker: SocketAddr) {
    allow_many_files();
    let (mut clients, log) = (JoinSet::new(), Arc::new(Throttle::default()));
    loop {
        let (client, from) = accept(&door, "the embedded broker", &log).await;
        let log = log.clone();
        clients.spawn(async move {
            if let Err(error) = admit(client, broker).await
                && log.allows()
            {
                tracing::warn!(%from, "the embedded broker turned a client away: {error}");
            }
        });
        while clients.try_join_next().is_some() {}
    }
}

/// Passes a client on until either side leaves. An error is one that its owner should hear of.
async fn admit(mut client: TcpStream, broker: SocketAddr) -> io::Result<()> {
    let greeting = match timeout(GREETING_TIMEOUT, greeting(&mut client)).await {
        Ok(Ok(greeting)) => greeting,
        Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
        // It may only have been looking whether the port is open.
        _ => return Ok(()),
    };
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    broker.write_all(&greeting).await?;
    let _ =
        copy_bidirectional_with_sizes(&mut client, &mut broker, BUFFER_BYTES, BUFFER_BYTES).await;
    Ok(())
}

/// Reads a CONNECT up to its protocol level, and gives it as an ordinary client's.
async fn greeting(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let refusal = |cause| Err(io::Error::new(io::ErrorKind::InvalidData, cause));
    match client.read_u8().await? {
        CONNECT => {}
        TLS => return refusal("it speaks TLS, which needs a broker of your own"),
        _ => return refusal("it does not speak plain MQTT over TCP"),
    }
    // The packet's length takes up to four bytes, of which all but the last have the top bit set.
    let mut bytes = vec![CONNECT];
    for _ in 0..4 {
        let digit = client.read_u8().await?;
        bytes.push(digit);
        if digit < 0x80 {
            break;
        }
    }
    let name_length = client.read_u16().await?;
    bytes.extend(name_length.to_be_bytes());
    (&mut *client).take(name_length.into()).read_to_end(&mut bytes).await?;
    bytes.push(client.read_u8().await? & !BRIDGE);
    Ok(bytes)
}

/// Raises the limit on open files as far as is allowed, since each client takes three.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}
