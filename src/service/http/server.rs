//! Taking HTTP connections, so that idle ones cannot use up the process's files.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use crate::service::accept::accept;
use crate::service::status::telemetry::Throttle;

/// A quarter of the usual limit on open files. Past it, the connection that is least in use is closed.
const MOST_CONNECTIONS: usize = 256;
/// How long a connection may wait before a request. Longer than Prometheus's usual interval.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// How much a connection is in use, and since when. The least comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Idle(Instant),
    /// Part of an answer has yet to be written.
    Sending(Instant),
    Busy(Instant),
}

#[derive(Clone)]
struct SharedUse(Arc<Mutex<Use>>);

impl SharedUse {
    fn lock(&self) -> MutexGuard<'_, Use> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

/// A socket that notes when it is sending. hyper flushes it only once all that it holds is written.
struct Watched {
    stream: TcpStream,
    used: SharedUse,
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let used @ Use::Idle(_) = &mut *self.used.lock() {
            *used = Use::Sending(Instant::now());
        }
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let used @ Use::Sending(_) = &mut *self.used.lock() {
            *used = Use::Idle(Instant::now());
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// Serves `router` until it is dropped.
pub async fn serve(listener: TcpListener, router: Router) {
    let (mut tasks, log) = (JoinSet::new(), Throttle::default());
    let mut open: Vec<(SharedUse, AbortHandle)> = Vec::new();
    loop {
        let (stream, _) = accept(&listener, "the HTTP server", &log).await;
        while tasks.try_join_next().is_some() {}
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= MOST_CONNECTIONS
            && let Some(least) = (0..open.len()).min_by_key(|&at| *open[at].0.lock())
        {
            open.swap_remove(least).1.abort();
            // Its file is closed only once its task has ended.
            tasks.join_next().await;
        }
        let used = SharedUse(Arc::new(Mutex::new(Use::Idle(Instant::now()))));
        open.push((used.clone(), tasks.spawn(converse(stream, router.clone(), used))));
    }
}

async fn converse(stream: TcpStream, router: Router, used: SharedUse) {
    let stream = Watched { stream, used: used.clone() };
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        *used.lock() = Use::Busy(Instant::now());
        let (response, used) = (router.call(request), used.clone());
        async move {
            let response = response.await;
            *used.lock() = Use::Idle(Instant::now());
            response
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    // An error here is the client's: it left, or sent no HTTP.
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_connection_is_idle_only_once_its_answer_is_written() {
        // Far more than the sockets' buffers hold.
        const BYTES: usize = 64 << 20;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let router = Router::new().fallback(async || vec![0_u8; BYTES]);
        let used = SharedUse(Arc::new(Mutex::new(Use::Idle(Instant::now()))));
        tokio::spawn(converse(listener.accept().await.unwrap().0, router, used.clone()));
        client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        while client.read_u8().await.unwrap() != 0 {}
        assert!(matches!(*used.lock(), Use::Sending(_)));
        client.read_exact(&mut vec![0; BYTES - 1]).await.unwrap();
        assert!(matches!(*used.lock(), Use::Idle(_)));
    }
}
