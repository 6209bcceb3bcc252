//! Tells a client what a run is doing, where it has asked to be told.

use std::sync::Arc;
use std::time::Duration;

use remit_journal::body::Call;
use remit_journal::{Record, kind};
use remit_service::Observer;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;

/// A client may give up on a call that says nothing for long.
const HEARTBEAT: Duration = Duration::from_secs(10);
const LEAST_GAP: Duration = Duration::from_millis(50);

/// The last thing that there is to say of a run.
pub(super) struct Progress(watch::Sender<String>);

/// The name of a call, and none of its content.
fn describe(record: &Record) -> Option<String> {
    let what = match &*record.kind {
        kind::START => "started",
        kind::INTENT => record.body::<Call<'_>>().ok()?.import,
        _ => return None,
    };
    Some(format!("{}: {what}", record.thread))
}

impl Progress {
    /// With the observer that feeds it.
    pub fn new() -> (Self, Observer) {
        let latest = watch::Sender::new("starting".to_owned());
        let feed = latest.clone();
        let observe = move |records: Vec<Record>| {
            if let Some(said) = records.iter().rev().find_map(describe) {
                feed.send_replace(said);
            }
        };
        (Self(latest), Arc::new(observe))
    }

    /// Reports until `work` is done. A slow client is told less, and never holds the run up.
    pub async fn report<T>(
        self,
        peer: &Peer<RoleServer>,
        token: Option<ProgressToken>,
        work: impl Future<Output = T>,
    ) -> T {
        let Some(token) = token else { return work.await };
        let (mut latest, mut count) = (self.0.subscribe(), 0.0);
        let reporting = async {
            loop {
                count += 1.0;
                let said = latest.borrow_and_update().clone();
                drop(
                    peer.notify_progress(ProgressNotificationParam::new(token.clone(), count).with_message(said)).await,
                );
                tokio::time::sleep(LEAST_GAP).await;
                drop(tokio::time::timeout(HEARTBEAT, latest.changed()).await);
            }
        };
        tokio::select! {
            biased;
            never = reporting => never,
            done = work => done,
        }
    }
}
