//! One connection to a broker: buffers in both directions, and the keep-alive.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::requests::{REQUEST_ID, Requests};
use super::transport::{self, Stream};
use super::wire::{self, Terms, Version};
use super::{Error, Filter, Packet, Publication, Reason};
use crate::config::{Broker, Protocol};

/// Bytes asked of the socket at once: some 400 readings, or two milliseconds of work.
const READ_BYTES: usize = 64 << 10;
/// Unsent bytes past which the socket counts as full.
const WRITE_BYTES: usize = 256 << 10;
/// Pings in one keep-alive. As many unanswered in a row mean that the broker is lost.
const BEATS: u32 = 4;
/// The longest wait for the socket, the handshakes and the broker's answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest wait for the broker to read our last packets and hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Who connects, and what the broker is to remember.
#[derive(Debug, Clone)]
pub struct Session {
    /// The client id.
    pub client_id: String,
    /// How long the broker keeps the session after a disconnection; `None` for a clean one.
    pub expiry: Option<Duration>,
    /// The topic and payload of a retained last will.
    pub will: Option<(String, Vec<u8>)>,
    /// Payloads past this size are skipped on the socket, without being held in memory.
    pub payload_bytes: usize,
}

/// A live connection. Methods that send only fill a buffer; [`exchange`](Self::exchange) does the IO.
pub struct Connection {
    stream: Box<dyn Stream>,
    version: Version,
    terms: Terms,
    payload_bytes: usize,
    incoming: BytesMut,
    /// Bytes at the front of `incoming` that are dealt with; more than it holds while skipping.
    consumed: usize,
    outgoing: BytesMut,
    unflushed: bool,
    last_id: u16,
    requests: Requests,
    beat: Pin<Box<Sleep>>,
    period: Duration,
    quiet_beats: u32,
}

impl Connection {
    /// Connects and logs in.
    pub async fn open(broker: &Broker, session: &Session) -> Result<Self, Error> {
        let attempt = async |version, assumed| {
            let handshake = Self::handshake(broker, session, version, assumed);
            let handshake = timeout(CONNECT_TIMEOUT, handshake);
            match handshake.await.unwrap_or(Err(Error::TimedOut)) {
                Err(Error::Closed) => Err(Error::Unanswered),
                result => result,
            }
        };
        let first = if broker.protocol == Protocol::V3 { Version::V3 } else { Version::V5 };
        // The last will must keep to the broker's terms, which only its answer tells.
        let mut assumed = Terms::default();
        loop {
            match attempt(first, assumed).await {
                Err(Error::NoRetain) if assumed.retain => assumed.retain = false,
                Err(Error::NoQos1) if assumed.qos_1 => assumed.qos_1 = false,
                Err(Error::Version | Error::Unanswered) if broker.protocol == Protocol::Auto => {
                    return attempt(Version::V3, Terms::default()).await;
                }
                result => return result,
            }
        }
    }

    async fn handshake(
        broker: &Broker,
        session: &Session,
        version: Version,
        assumed: Terms,
    ) -> Result<Self, Error> {
        let password = broker.secret()?;
        let password = password.as_ref().map_or("", |secret| secret.expose());
        let login = broker.username.as_deref().map(|user| (user, password));
        let keep_alive = broker.keep_alive.as_secs().try_into().unwrap_or(u16::MAX);
        let mut hello = BytesMut::new();
        version.connect(session, assumed, keep_alive, login, &mut hello)?;
        let mut stream = transport::open(broker).await?;
        stream.write_all(&hello).await?;
        stream.flush().await?;
        let mut incoming = BytesMut::new();
        let length = loop {
            if incoming.first().is_some_and(|&first| first != 0x20) {
                return Err(Error::Protocol("no CONNACK".to_owned()));
            } else if let Some(length) = wire::frame(&incoming, 0)? {
                break length.min(incoming.len());
            } else if stream.read_buf(&mut incoming).await? == 0 {
                return Err(Error::Closed);
            }
        };
        let terms = version.connected(&incoming[..length])?;
        let seconds = terms.keep_alive.filter(|&s| s > 0).unwrap_or(keep_alive).min(keep_alive);
        let period = Duration::from_secs(seconds.max(1).into()) / BEATS;
        Ok(Self {
            stream,
            version,
            terms,
            payload_bytes: session.payload_bytes,
            incoming,
            consumed: length,
            outgoing: BytesMut::new(),
            unflushed: false,
            last_id: 0,
            requests: Requests::default(),
            beat: Box::pin(sleep(period)),
            period,
            quiet_beats: 0,
        })
    }

    /// The version of MQTT that is spoken.
    pub fn protocol(&self) -> &'static str {
        match self.version {
            Version::V3 => "3.1.1",
            Version::V5 => "5",
        }
    }

    /// How many publications may await confirmation at once.
    pub fn window(&self) -> usize {
        self.terms.window.into()
    }

    /// Whether the broker keeps retained messages.
    pub fn retains(&self) -> bool {
        self.terms.retain
    }

    /// How long the broker keeps the session, if it has said that it does not do as was asked.
    pub fn expiry(&self) -> Option<Duration> {
        self.terms.expiry
    }

    /// Whether the broker still had the session, with its subscriptions and its queue.
    pub fn is_resumed(&self) -> bool {
        self.terms.resumed
    }

    /// Whether the socket is keeping up with what is sent.
    pub fn has_room(&self) -> bool {
        self.outgoing.len() < WRITE_BYTES
    }

    /// Whether the broker has answered the ping before last.
    pub fn is_responsive(&self) -> bool {
        self.quiet_beats <= 1
    }

    /// Takes the `obsolete` filters out of the session, and asks for those that are `wanted`. The
    /// answer is one [`Packet::Subscribed`].
    pub fn subscribe(&mut self, obsolete: &[String], wanted: &[Filter]) -> Result<(), Error> {
        self.requests.ask(self.version, obsolete, wanted, &mut self.outgoing)
    }

    /// Whether that answer has yet to come.
    pub fn is_subscribing(&self) -> bool {
        !self.requests.is_empty()
    }

    /// Sends a message. Returns the id that a [`Packet::Confirmed`] will carry, if one is to come.
    /// A refusal here leaves the connection usable.
    pub fn publish(&mut self, message: &Publication) -> Result<Option<u16>, Reason> {
        let id = (message.confirm && self.terms.qos_1).then(|| {
            self.last_id = self.last_id % (REQUEST_ID - 1) + 1;
            self.last_id
        });
        if self.version.publish(message, id, &self.terms, &mut self.outgoing) {
            Ok(id)
        } else {
            Err(Reason::new(Reason::TOO_LARGE, None))
        }
    }

    /// Tells the broker that the delivery of this id is dealt with.
    pub fn acknowledge(&mut self, id: u16) {
        Version::acknowledge(id, &mut self.outgoing);
    }

    /// The next packet that has already arrived.
    pub fn next_packet(&mut self) -> Result<Option<Packet<'_>>, Error> {
        let unread = self.incoming.get(self.consumed..).unwrap_or_default();
        let Some(length) = wire::frame(unread, self.payload_bytes)? else { return Ok(None) };
        self.consumed += length;
        let packet = &unread[..length.min(unread.len())];
        Ok(Some(match self.version.decode(packet, self.payload_bytes)? {
            Packet::Subscribed(grants) => {
                let all = self.requests.handle_answer(grants, &mut self.outgoing);
                all.map_or(Packet::Other, Packet::Subscribed)
            }
            packet => packet,
        }))
    }

    /// Sends what is buffered and keeps the connection alive, until bytes arrive or a full socket
    /// has room again. Unless `read` is set, what arrives is left with the broker. Cancel-safe.
    pub async fn exchange(&mut self, read: bool) -> Result<(), Error> {
        match poll_fn(|cx| self.poll_exchange(cx, read)).await {
            Err(Error::Closed) if self.is_subscribing() => Err(Error::Unsubscribed),
            result => result,
        }
    }

    fn poll_exchange(&mut self, cx: &mut Context<'_>, read: bool) -> Poll<Result<(), Error>> {
        // The clock is asked too, since timers do not fire while the socket is always ready.
        while self.beat.as_mut().poll(cx).is_ready() || Instant::now() >= self.beat.deadline() {
            self.beat.as_mut().reset(Instant::now() + self.period);
            self.quiet_beats += u32::from(read);
            self.outgoing.extend_from_slice(&wire::PING);
        }
        let was_full = !self.has_room();
        self.send(cx)?;
        if (read && self.receive(cx)?) || (was_full && self.has_room()) {
            Poll::Ready(Ok(()))
        } else if self.quiet_beats > BEATS {
            Poll::Ready(Err(Error::TimedOut))
        } else {
            Poll::Pending
        }
    }

    fn send(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        while !self.outgoing.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.outgoing)? {
                Poll::Ready(0) => return Err(Error::Closed),
                Poll::Ready(written) => self.outgoing.advance(written),
                Poll::Pending => break,
            }
            self.unflushed = true;
        }
        if self.unflushed {
            self.unflushed = Pin::new(&mut self.stream).poll_flush(cx)?.is_pending();
        }
        Ok(())
    }

    /// Whether any bytes arrived.
    fn receive(&mut self, cx: &mut Context<'_>) -> Result<bool, Error> {
        let done = self.consumed.min(self.incoming.len());
        self.incoming.advance(done);
        self.consumed -= done;
        self.incoming.reserve(READ_BYTES);
        let mut room = bytes::BufMut::limit(&mut self.incoming, READ_BYTES);
        match pin!(self.stream.read_buf(&mut room)).poll(cx)? {
            Poll::Ready(0) => Err(Error::Closed),
            Poll::Ready(_) => {
                self.quiet_beats = 0;
                Ok(true)
            }
            Poll::Pending => Ok(false),
        }
    }

    /// Sends what is buffered and disconnects, so that no last will is published.
    pub async fn close(mut self) {
        self.outgoing.extend_from_slice(&wire::DISCONNECT);
        // Closing with unread bytes would reset the socket, and could lose what was last sent.
        let (mut reader, mut writer) = tokio::io::split(self.stream);
        let farewell = async {
            writer.write_all(&self.outgoing).await?;
            writer.shutdown().await
        };
        let hung_up = async { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await };
        let _ = timeout(CLOSE_TIMEOUT, async { tokio::join!(farewell, hung_up) }).await;
    }
}
