//! Bounds what a project's requests hold of this process while they wait, or while their answers are on the way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Member, Refusal, RefusalKind};

const PLACES: u32 = 8192;
const PLACE_BYTES: u64 = 128 << 10;
const FIRST_PAUSE: Duration = Duration::from_millis(2);
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// Each holder past so many lengthens the pauses of all by this, so that a project asks the store only so often.
const CROWD: (usize, Duration) = (200, Duration::from_millis(1));

/// Each project's places.
#[derive(Default)]
pub(crate) struct Rooms(Mutex<HashMap<Arc<str>, Arc<Semaphore>>>);

/// One request's part of its project's room.
pub struct Hold {
    places: OwnedSemaphorePermit,
    pause: Duration,
}

impl Member {
    /// A place for a request that is about to wait.
    pub(crate) fn hold(&self) -> Result<Hold, Refusal> {
        let mut rooms = self.instance().0.rooms.0.lock().expect("nothing panics under this lock");
        let room = rooms.entry(self.project.name().clone()).or_insert_with(|| Semaphore::new(PLACES as usize).into());
        Ok(Hold { places: take(room, 1)?, pause: FIRST_PAUSE })
    }

    /// A place for an answer of `bytes` until it is sent. A small one needs none.
    pub fn hold_for(&self, bytes: u64) -> Result<Option<Hold>, Refusal> {
        let large = || self.hold().and_then(|mut hold| hold.resize(bytes).map(|()| hold));
        (bytes > PLACE_BYTES).then(large).transpose()
    }
}

impl Hold {
    /// Makes it fit `bytes`. None needs more than half of all, so that the largest fits beside others.
    pub(crate) fn resize(&mut self, bytes: u64) -> Result<(), Refusal> {
        let needed = bytes.div_ceil(PLACE_BYTES).clamp(1, u64::from(PLACES / 2)) as usize;
        match self.places.num_permits() {
            held if held < needed => self.places.merge(take(self.places.semaphore(), (needed - held) as u32)?),
            held => drop(self.places.split(held - needed)),
        }
        Ok(())
    }

    /// Waits until it is time to ask the store again, which is longer each time.
    pub(crate) async fn pause(&mut self) {
        let excess = Arc::strong_count(self.places.semaphore()).saturating_sub(CROWD.0) as u32;
        tokio::time::sleep(self.pause + CROWD.1 * excess).await;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }

    /// Makes the pauses short again.
    pub(crate) fn hurry(&mut self) {
        self.pause = FIRST_PAUSE;
    }
}

fn take(room: &Arc<Semaphore>, places: u32) -> Result<OwnedSemaphorePermit, Refusal> {
    let detail = "too many of this project's requests are waiting on runs, or have large answers on the way";
    let busy = || Refusal::new(RefusalKind::Busy { retry_after: Duration::from_secs(1) }, "too_many_requests", detail);
    room.clone().try_acquire_many_owned(places).map_err(|_| busy())
}
