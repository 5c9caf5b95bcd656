//! Taking HTTP connections, so that idle ones cannot use up the process's files.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

/// A quarter of the usual limit on open files. Past it, the connection that is least in use is closed.
const MOST_CONNECTIONS: usize = 256;
/// How long a connection may wait before a request. Longer than Prometheus's usual interval.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// The pause after a failed accept, as when no file can be opened.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// How much a connection is in use. The least comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    IdleSince(Instant),
    BusySince(Instant),
}

#[derive(Clone)]
struct SharedUse(Arc<Mutex<Use>>);

impl SharedUse {
    fn lock(&self) -> MutexGuard<'_, Use> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

/// Serves `router` until it is dropped.
pub async fn serve(listener: TcpListener, router: Router) {
    let mut tasks = JoinSet::new();
    let mut open: Vec<(SharedUse, AbortHandle)> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= MOST_CONNECTIONS
            && let Some(least) = (0..open.len()).min_by_key(|&at| *open[at].0.lock())
        {
            open.swap_remove(least).1.abort();
            // Its file is closed only once its task has ended.
            tasks.join_next().await;
        }
        let used = SharedUse(Arc::new(Mutex::new(Use::IdleSince(Instant::now()))));
        open.push((used.clone(), tasks.spawn(converse(stream, router.clone(), used))));
    }
}

async fn converse(stream: TcpStream, router: Router, used: SharedUse) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        *used.lock() = Use::BusySince(Instant::now());
        let (response, used) = (router.call(request), used.clone());
        async move {
            let response = response.await;
            *used.lock() = Use::IdleSince(Instant::now());
            response
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    // An error here is the client's: it left, or sent no HTTP.
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
