//! `remit serve`: the HTTP API, until the process is told to stop.

mod connections;
mod paced;

use std::time::Duration;

use anyhow::{Context, Result};
use remit_runtime::CancellationToken;
use remit_service::Instance;
use remit_service::access::Access;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};

use crate::session::Session;
use crate::terminal::{out, print_json};

/// How long the last replies have to be sent, once the runs have drained.
const GRACE: Duration = Duration::from_secs(2);
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
}

impl Serve {
    pub fn execute(self, session: &Session) -> Result<()> {
        session.project_here()?;
        // Each run that waits on a model holds a connection to it, and often one from its caller.
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(self.serve(session));
        runtime.shutdown_background();
        served
    }

    async fn listen(&self) -> Result<tokio::net::TcpListener> {
        let address = tokio::net::lookup_host(&self.listen).await?.next().context("that name has no address")?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        Ok(socket.bind(address).and_then(|()| socket.listen(BACKLOG))?)
    }

    async fn serve(self, session: &Session) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hangup = signal(SignalKind::hangup())?;
        let listener = self.listen().await.with_context(|| format!("cannot listen on {}", self.listen))?;
        let config = session.config()?;
        let engine = config.check_files().and_then(|()| config.server.shared_engine())?;
        let instance = Instance::open_with(session.locations.clone(), config, engine).await?;
        let access = Access::open(instance.clone()).await?;
        if let Some(issued) = access.first_owner_token().await? {
            anstream::eprintln!("This is the owner's token. It is shown once; `remit token owner` replaces it.");
            if session.json { print_json(&issued)? } else { out!("{}", issued.token) }
        }
        anstream::eprintln!("Listening on http://{}", listener.local_addr()?);

        instance.warn_of_gaps().await?;
        let [no_more_work, no_more_requests] = [(); 2].map(|()| CancellationToken::new());
        let working = tokio::spawn(instance.clone().work(no_more_work.clone()));
        let router = remit_server::router(access.clone());
        let server =
            tokio::spawn(connections::serve(listener, router, instance.config().server, no_more_requests.clone()));
        // This thread allocates nothing more, so it would never give back what starting has freed.
        mimalloc::collect(true);
        let reloading = async {
            while hangup.recv().await.is_some() {
                match async { access.local_operator(&crate::session::operator_name()).enter_instance()?.reload().await }
                    .await
                {
                    Ok(()) => tracing::info!("the config was read again"),
                    Err(error) => tracing::error!("the config stays as it was: {error:#}"),
                }
            }
        };
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = reloading => {}
            stopped = working => stopped?.context("the job queue")?,
        }
        tracing::info!("stopping, once the runs under way have ended");
        no_more_work.cancel();
        tokio::select! {
            left = instance.drain() => if left > 0 {
                tracing::warn!("{left} runs are interrupted, and go on at the next start or on another node");
            },
            _ = interrupt.recv() => {}
        }
        no_more_requests.cancel();
        drop(tokio::time::timeout(GRACE, server).await);
        drop(tokio::time::timeout(GRACE, instance.close()).await);
        Ok(())
    }
}
