//! Keeps lookups for a moment, so that a busy caller does not cost a query for each request.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;

/// How long a change that was made on another node can go unseen.
const LIFE: Duration = Duration::from_secs(1);
const CAPACITY: usize = 4096;

pub(crate) struct Cache<K, V>(Mutex<State<K, V>>);

struct State<K, V> {
    /// Each value, with the time at which its lookup began.
    entries: HashMap<K, (Instant, V)>,
    clearings: u64,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(State { entries: HashMap::new(), clearings: 0 }))
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// The value for `key`, or what `find` gives. An error is not kept.
    pub async fn get<F: Future<Output = Result<V>>>(&self, key: K, find: impl FnOnce() -> F) -> Result<V> {
        let began = Instant::now();
        let clearings = {
            let state = self.state();
            match state.entries.get(&key) {
                Some((since, value)) if began - *since < LIFE => return Ok(value.clone()),
                _ => state.clearings,
            }
        };
        let value = Box::pin(find()).await?;
        let mut state = self.state();
        if state.entries.len() >= CAPACITY {
            state.entries.clear();
        }
        // What was read before a change must not outlive the clearing that followed it.
        if state.clearings == clearings {
            state.entries.insert(key, (began, value.clone()));
        }
        Ok(value)
    }

    pub fn clear(&self) {
        let mut state = self.state();
        state.entries.clear();
        state.clearings += 1;
    }

    fn state(&self) -> MutexGuard<'_, State<K, V>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
