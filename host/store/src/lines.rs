//! Locks by name, at which those in this process who want the same thing wait in order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

/// Each line guards a `T`, which lasts for as long as anyone is in it.
#[derive(Default)]
pub(crate) struct Lines<T = ()>(Mutex<HashMap<String, Weak<tokio::sync::Mutex<T>>>>);

impl<T: Default> Lines<T> {
    pub fn named(&self, name: String) -> Arc<tokio::sync::Mutex<T>> {
        let mut lines = self.0.lock().expect("nothing panics under this lock");
        lines.get(&name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Arc::default();
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(name, Arc::downgrade(&line));
            line
        })
    }
}
