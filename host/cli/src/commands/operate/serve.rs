//! `remit serve`: the HTTP API, until the process is told to stop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use remit_runtime::CancellationToken;
use remit_service::Instance;
use remit_service::access::Access;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::session::Session;
use crate::terminal::{out, print_json};

const SANDBOXES: u32 = 64;
/// How long the requests that are under way have to finish, once the process is told to stop.
const GRACE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
}

impl Serve {
    pub fn execute(self, session: &Session) -> Result<()> {
        tokio::runtime::Runtime::new()?.block_on(self.serve(session))
    }

    async fn serve(self, session: &Session) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let listener = TcpListener::bind(&self.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
        let instance = Arc::new(Instance::open(session.locations.clone(), session.config()?, SANDBOXES).await?);
        let access = Access::open(instance.clone()).await?;
        if let Some(issued) = access.first_owner_token().await? {
            anstream::eprintln!("This is the owner's token. It is shown once; `remit token owner` replaces it.");
            if session.json { print_json(&issued)? } else { out!("{}", issued.token) }
        }
        anstream::eprintln!("Listening on http://{}", listener.local_addr()?);
        let stopping = CancellationToken::new();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, remit_server::router(access));
        let stop = async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            stopping.cancel();
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            served = server.with_graceful_shutdown(stopping.clone().cancelled_owned()) => served?,
            () = stop => {}
        }
        instance.store().close().await;
        Ok(())
    }
}
