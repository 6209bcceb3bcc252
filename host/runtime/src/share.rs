//! Lends sandboxes, so that no project can take them all or keep another waiting behind its own runs.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::oneshot;

/// Among strangers, a project gets a sandbox only while it holds fewer than this many times the
/// free ones. One alone gets three quarters, and there are always some left for the next. Each level of
/// delegation may have a little more, and goes first, so that parents cannot leave none for their children.
const GREED: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) struct Need {
    /// How many sandboxes the guest takes.
    pub weight: u32,
    /// How many runs lie above it.
    pub depth: u32,
}

pub(crate) struct Share {
    size: u32,
    is_shared: bool,
    state: Mutex<State>,
}

struct State {
    free: u32,
    projects: HashMap<Arc<str>, Borrower>,
    /// The projects that have a run waiting, the one that was served longest ago first.
    line: VecDeque<Arc<str>>,
}

#[derive(Default)]
struct Borrower {
    held: u32,
    waiting: VecDeque<(Need, oneshot::Sender<Sandbox>)>,
}

/// Room for one run, until it is dropped.
pub(crate) struct Sandbox {
    share: Arc<Share>,
    project: Arc<str>,
    weight: u32,
}

impl Share {
    pub fn new(size: u32, is_shared: bool) -> Arc<Self> {
        Arc::new(Self {
            size,
            is_shared,
            state: State { free: size, projects: HashMap::new(), line: VecDeque::new() }.into(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    fn lend(self: &Arc<Self>, state: &mut State, project: &Arc<str>, Need { weight, depth }: Need) -> Option<Sandbox> {
        let (weight, borrower) = (weight.clamp(1, self.size), state.projects.entry(project.clone()).or_default());
        (weight <= state.free && (!self.is_shared && depth == 0 || borrower.held < (GREED + depth) * state.free)).then(
            || {
                (borrower.held, state.free) = (borrower.held + weight, state.free - weight);
                Sandbox { share: self.clone(), project: project.clone(), weight }
            },
        )
    }

    /// A sandbox now, or else the project's place in line for one.
    pub fn enter(self: &Arc<Self>, project: &Arc<str>, need: Need) -> Result<Sandbox, oneshot::Receiver<Sandbox>> {
        let mut state = self.state();
        let is_first = state.line.is_empty() || !state.line.contains(project);
        let waiting = state.projects.get(project).filter(|_| !is_first).map(|borrower| &borrower.waiting);
        let place = waiting.map_or(0, |waiting| waiting.partition_point(|(other, _)| other.depth >= need.depth));
        if place == 0
            && let Some(sandbox) = self.lend(&mut state, project, need)
        {
            return Ok(sandbox);
        }
        let (give, take) = oneshot::channel();
        state.projects.entry(project.clone()).or_default().waiting.insert(place, (need, give));
        state.line.extend(is_first.then(|| project.clone()));
        Err(take)
    }

    /// Takes a sandbox back, and serves the projects in turn.
    fn receive(
        self: &Arc<Self>,
        Sandbox { project, weight, .. }: &Sandbox,
    ) -> Vec<(oneshot::Sender<Sandbox>, Sandbox)> {
        let (mut state, mut lent, mut passed) = (self.state(), Vec::new(), 0);
        state.free += weight;
        state.projects.get_mut(project).expect("it was lent to this project").held -= weight;
        while let Some(next) = state.line.get(passed).cloned() {
            let waiting = &mut state.projects.get_mut(&next).expect("it is in line").waiting;
            while waiting.pop_front_if(|(_, give)| give.is_closed()).is_some() {}
            match waiting.front().map(|(need, _)| *need).map(|need| self.lend(&mut state, &next, need)) {
                None => drop(state.line.remove(passed)),
                Some(None) => passed += 1,
                Some(Some(sandbox)) => {
                    let waiting = &mut state.projects.get_mut(&next).expect("it is in line").waiting;
                    lent.extend(waiting.pop_front().map(|(_, give)| (give, sandbox)));
                    state.line.remove(passed);
                    state.line.push_back(next);
                }
            }
        }
        lent
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Outside the lock, since one that nobody takes any more comes straight back here.
        self.share.receive(self).into_iter().for_each(|(give, sandbox)| drop(give.send(sandbox)));
    }
}
