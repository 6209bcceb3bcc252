//! Rate limits, as exact sliding windows. A run keeps its own, and the store keeps those of a whole agent.

use std::collections::{HashMap, VecDeque};

use remit_definition::RateLimit;
use remit_journal::{BudgetKind, Time};

use crate::halt::Halt;

/// When one run made its latest calls, by their rate's index.
pub(crate) type Windows = HashMap<usize, VecDeque<Time>>;

/// One rate limit of an admitted agent.
#[derive(Debug)]
pub struct Rate {
    /// The limit.
    pub limit: RateLimit,
    /// The imports whose calls it counts.
    pub imports: Vec<String>,
    pub(crate) index: usize,
}

impl Rate {
    /// Counts a call of one run at `now`, unless the run has filled the window by itself.
    pub(crate) fn take(&self, now: Time, windows: &mut Windows) -> bool {
        let (window, since) = (windows.entry(self.index).or_default(), now.0 - self.limit.period.as_micros() as i64);
        while window.pop_front_if(|call| call.0 <= since).is_some() {}
        let has_room = window.len() < self.limit.calls as usize;
        window.extend(has_room.then_some(now));
        has_room
    }

    pub(crate) fn exceeded(&self) -> Halt {
        let message = format!("the agent called {} too often (rate_limits is {})", self.imports.join(", "), self.limit);
        Halt::limit(BudgetKind::Calls, "rate_limits", message)
    }
}
