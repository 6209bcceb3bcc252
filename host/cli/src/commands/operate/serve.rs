//! `remit serve`: the HTTP API, until the process is told to stop.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use remit_service::Instance;
use remit_service::access::Access;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::session::Session;
use crate::terminal::{out, print_json};

const SANDBOXES: u32 = 64;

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
        let stop = async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        };
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, remit_server::router(access)).with_graceful_shutdown(stop).await?;
        instance.store().close().await;
        Ok(())
    }
}
