//! Locks by name, at which those in this process who want the same thing wait in order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::project::Project;

/// Each line guards a `T`, which lasts for as long as anyone is in it.
#[derive(Debug, Default)]
pub struct Lines<T = ()>(Mutex<HashMap<String, Weak<tokio::sync::Mutex<T>>>>);

impl<T: Default> Lines<T> {
    /// The line called `name`.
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

impl Project {
    /// This project's line for `what`.
    pub fn line(&self, what: &str) -> Arc<tokio::sync::Mutex<()>> {
        self.store.lines.named(format!("{} {what}", self.name))
    }
}
