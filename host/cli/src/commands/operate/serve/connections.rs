//! Accepts connections, and lets go of those that clients hold without using them.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use futures_util::TryFutureExt;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, body::Incoming};
use hyper_util::rt::{TokioIo, TokioTimer};
use remit_runtime::CancellationToken;
use remit_service::ServerConfig;
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tower::ServiceExt;

use super::paced::Paced;

const MAX_HEADER_BYTES: usize = 64 << 10;

/// The connections that have no request under way.
struct Idle {
    most: usize,
    turns: AtomicU64,
    /// By when each became idle.
    line: Mutex<BTreeMap<u64, Arc<Connection>>>,
}

#[derive(Default)]
struct Connection {
    /// Its place in the line, when it was last there.
    turn: AtomicU64,
    evicted: Notify,
}

/// Keeps a connection out of the line until it is dropped.
struct Busy(Arc<Idle>, Arc<Connection>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.enter(&self.1);
    }
}

impl Idle {
    fn line(&self) -> MutexGuard<'_, BTreeMap<u64, Arc<Connection>>> {
        self.line.lock().expect("nothing panics under this lock")
    }

    /// Where there are too many, the oldest goes. Refusing the newest would let idle clients lock everyone out.
    fn enter(&self, connection: &Arc<Connection>) {
        let (turn, mut line) = (self.turns.fetch_add(1, Ordering::Relaxed), self.line());
        line.remove(&connection.turn.swap(turn, Ordering::Relaxed));
        line.insert(turn, connection.clone());
        if line.len() > self.most
            && let Some((_, oldest)) = line.pop_first()
        {
            oldest.evicted.notify_one();
        }
    }

    fn leave(&self, connection: &Connection) {
        self.line().remove(&connection.turn.load(Ordering::Relaxed));
    }
}

/// Serves `router` until `stop`, and then until the requests under way have been answered.
pub async fn serve(mut listener: TcpListener, router: Router, config: ServerConfig, stop: CancellationToken) {
    // Half of the descriptors are left for work.
    let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |most| most as usize / 2);
    let idle =
        Arc::new(Idle { most: config.idle_connections.min(descriptors), turns: 1.into(), line: Mutex::default() });
    let (patience, mut open) = (Duration::from_secs(config.client_seconds), JoinSet::new());
    // This builds each route once, and not for each request.
    let router = router.with_state(());
    loop {
        tokio::select! {
            (stream, _) = Listener::accept(&mut listener) => {
                // Here, since tasks do not begin in the order that they are spawned.
                let connection = Arc::default();
                idle.enter(&connection);
                open.spawn(converse(stream, router.clone(), (idle.clone(), connection), patience, stop.child_token()));
            }
            Some(_) = open.join_next() => {}
            () = stop.cancelled() => break,
        }
    }
    drop(listener);
    while open.join_next().await.is_some() {}
}

async fn converse(
    stream: TcpStream,
    router: Router,
    (idle, connection): (Arc<Idle>, Arc<Connection>),
    patience: Duration,
    stop: CancellationToken,
) {
    drop(stream.set_nodelay(true));
    // The kernel drops a client that takes nothing of what it is sent.
    #[cfg(target_os = "linux")]
    drop(socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(patience)));
    let answer = service_fn(|request: Request<Incoming>| {
        idle.leave(&connection);
        let busy = Busy(idle.clone(), connection.clone());
        // The body holds `busy`, since an event stream goes on long after its headers.
        let hold = move |error| (&busy, error).1;
        router
            .clone()
            .oneshot(request.map(|body| Paced::new(body, patience)))
            .map_ok(|reply| reply.map(|body| body.map_err(hold)))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_header_size(MAX_HEADER_BYTES);
    {
        let mut serving = pin!(http.serve_connection(TokioIo::new(stream), answer));
        tokio::select! {
            biased;
            () = connection.evicted.notified() => {}
            _ = &mut serving => {}
            () = stop.cancelled() => {
                serving.as_mut().graceful_shutdown();
                drop(serving.await);
            }
        }
    }
    idle.leave(&connection);
}
