//! Rate limits, as exact sliding windows, so that they can be refilled from the journal.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use remit_definition::{RateLimit, RateScope};
use remit_journal::{BudgetKind, Time};

use crate::halt::Halt;

/// The windows that belong to one run, by their rate's index.
pub(crate) type RunWindows = HashMap<usize, VecDeque<Time>>;

/// One rate limit of an admitted agent.
#[derive(Debug)]
pub struct Rate {
    /// The limit.
    pub limit: RateLimit,
    /// The imports whose calls it counts.
    pub imports: Vec<String>,
    index: usize,
    /// The window that all of the agent's runs share.
    shared: Arc<Window>,
}

type Window = Mutex<VecDeque<Time>>;

/// The windows that an agent's runs share, however many times and on whatever terms it has been admitted.
#[derive(Clone, Default)]
pub struct Windows {
    project: Arc<str>,
    all: Arc<Mutex<HashMap<String, Weak<Window>>>>,
}

impl Windows {
    /// Those of `project`.
    pub fn of(&self, project: &Arc<str>) -> Self {
        Self { project: project.clone(), all: self.all.clone() }
    }

    pub(crate) fn rate(&self, agent: &str, index: usize, limit: RateLimit, imports: Vec<String>) -> Rate {
        let mut all = self.all.lock().expect("counting does not panic");
        all.retain(|_, window| window.strong_count() > 0);
        let known = all.entry(format!("{:?}", (&self.project, agent, index, limit, &imports))).or_default();
        let shared = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&shared);
        Rate { limit, imports, index, shared }
    }
}

impl Rate {
    /// The start of the window that ends at `now`.
    pub fn since(&self, now: Time) -> Time {
        Time(now.0 - self.limit.period.as_micros() as i64)
    }

    /// Counts the calls that earlier runs made at `times`, oldest first.
    pub fn refill(&self, times: Vec<Time>) {
        let mut shared = self.shared.lock().expect("counting does not panic");
        // This process also knows of calls that are not yet in the journal.
        let latest = times.last().copied().unwrap_or(Time(i64::MIN));
        *shared = times.into_iter().chain(shared.iter().copied().filter(|at| *at > latest)).collect();
    }

    /// Counts the calls that earlier processes made for one run. Those of the whole agent are refilled anyway.
    pub(crate) fn restore(&self, mut times: Vec<Time>, run: &mut RunWindows) {
        times.sort_unstable();
        run.insert(self.index, times.into());
    }

    /// Counts a call at `now`, or halts the run where the window is full.
    pub(crate) fn take(&self, now: Time, run: &mut RunWindows) -> Result<(), Halt> {
        let mut shared = self.shared.lock().expect("counting does not panic");
        let window = match self.limit.scope {
            RateScope::Agent => &mut shared,
            RateScope::Run => run.entry(self.index).or_default(),
        };
        while window.pop_front_if(|call| *call <= self.since(now)).is_some() {}
        if window.len() >= self.limit.calls as usize {
            let message =
                format!("the agent called {} too often (rate_limits is {})", self.imports.join(", "), self.limit);
            return Err(Halt::limit(BudgetKind::Calls, "rate_limits", message));
        }
        window.push_back(now);
        Ok(())
    }
}
