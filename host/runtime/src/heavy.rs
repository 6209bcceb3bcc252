//! Moves guests that compute at length off the threads that everyone's runs share.
//!
//! A guest yields every tick, but a request makes many steps, and would wait a tick for each
//! spinning guest at each of them. So a slice that follows a long one runs on a thread apart,
//! projects take turns there, and one core is always left for the rest.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

const LONG_SLICE: Duration = Duration::from_micros(500);
/// After this many long slices running, it is no accident of the system's scheduling.
const STRIKES: u32 = 2;

pub(crate) struct HeavyLane {
    width: usize,
    threads: Arc<Semaphore>,
    /// For each project that has a guest here, what keeps it from filling the line for `threads`.
    projects: Mutex<HashMap<Arc<str>, Weak<Semaphore>>>,
}

/// Remembers a wake-up that comes while the slice that caused it is still on its way back.
struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl HeavyLane {
    pub fn new() -> Self {
        let width = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
        Self { width, threads: Semaphore::new(width).into(), projects: Mutex::default() }
    }

    fn turns(&self, project: &Arc<str>, create: bool) -> Option<Arc<Semaphore>> {
        let mut projects = self.projects.lock().expect("nothing panics under this lock");
        projects.get(project).and_then(Weak::upgrade).or_else(|| {
            let turns = create.then(|| Arc::new(Semaphore::new(self.width)))?;
            projects.insert(project.clone(), Arc::downgrade(&turns));
            Some(turns)
        })
    }

    /// Drives `guest` to its end.
    pub async fn drive<T: Send + 'static>(
        &self,
        project: &Arc<str>,
        mut guest: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    ) -> Result<T> {
        let signal = Arc::new(Signal(Notify::new()));
        // While a project has guests here, its new ones start here, or a stream of them would never leave the shared threads.
        let (mut turns, mut strikes) = (self.turns(project, false), 0);
        loop {
            let waker = Waker::from(signal.clone());
            let slice = move || {
                let began = Instant::now();
                let polled = guest.as_mut().poll(&mut Context::from_waker(&waker));
                (guest, polled, began.elapsed())
            };
            let (unfinished, polled, took) = match &turns {
                None => slice(),
                Some(turns) => {
                    let (turns, threads, mut turn) = (turns.clone(), self.threads.clone(), JoinSet::new());
                    // In a task of its own, or a run within another could get the turn without which nothing polls it.
                    turn.spawn(async move {
                        let _permits = (turns.acquire().await?, threads.acquire().await?);
                        anyhow::Ok(tokio::task::spawn_blocking(slice).await?)
                    });
                    turn.join_next().await.expect("it has one task")??
                }
            };
            if let Poll::Ready(done) = polled {
                return Ok(done);
            }
            strikes = if took < LONG_SLICE { 0 } else { strikes + 1 };
            turns = match strikes {
                0 => None,
                1..STRIKES => turns,
                _ => turns.or_else(|| self.turns(project, true)),
            };
            guest = unfinished;
            signal.0.notified().await;
        }
    }
}
