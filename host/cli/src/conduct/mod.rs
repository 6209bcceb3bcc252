//! Sees a run through: shows it as it goes, and on a terminal, asks its questions there.

mod changes;
mod report;

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_journal::decision::{Subject, Verdict};
use remit_journal::{Envelope, Time, did};
use remit_runtime::{Admitted, CancellationToken, Pending, Said, Task};
use remit_service::{Instance, Observer, Takeover, Unfinished};
use remit_store::{Project, Run};
use tokio::signal::unix::{SignalKind, signal};

use crate::Exit;
use crate::session::{Session, operator_name};
use crate::terminal::{BOLD, DIM, block, line};
pub use report::capability;

/// A person's answer to one request.
pub struct Word {
    pub decision: String,
    pub verdict: Verdict,
    pub message: Option<String>,
    pub result: Option<String>,
}

/// The showing of one stretch of a run.
pub struct Stage {
    pub observer: Observer,
    pub cancel: CancellationToken,
    progress: std::thread::JoinHandle<()>,
}

impl Stage {
    /// Shows the records from the clock `from`. Ctrl-C, `kill` and a closed terminal all end the
    /// run as `cancelled`, with its journal sealed.
    pub fn new(verbose: bool, from: u64, shell_workspace: Option<&Path>) -> Result<Self> {
        let cancel = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signal, cancel) = (signal(kind)?, cancel.clone());
            tokio::spawn(async move { signal.recv().await.map(|()| cancel.cancel()) });
        }
        let (observer, progress) = report::progress(verbose, from, changes::Changes::watch(shell_workspace));
        Ok(Self { observer, cancel, progress })
    }

    async fn play(self, instance: &Instance, project: &Project, agent: &Arc<Admitted>, task: Task) -> Result<Envelope> {
        let finished = instance.run(project, agent, task).await;
        drop(self.observer);
        self.progress.thread().unpark();
        drop(self.progress.join());
        finished
    }
}

/// Runs `task`, and the rest of its run for as long as someone at the terminal answers.
pub async fn conduct(
    session: &Session,
    instance: &Instance,
    project: &Project,
    first: (Stage, Arc<Admitted>, Task),
) -> Result<Exit> {
    let mut stretch = first;
    loop {
        let (stage, agent, task) = stretch;
        let cancel = stage.cancel.clone();
        let envelope = match stage.play(instance, project, &agent, task).await {
            Ok(envelope) => envelope,
            Err(error) => {
                session.report(&error);
                return Ok(Exit::No);
            }
        };
        if let Some(decision) =
            envelope.decision.as_ref().filter(|_| std::io::stdin().is_terminal() && std::io::stderr().is_terminal())
        {
            let unfinished = Unfinished::read(project, decision).await?;
            if let Some(word) = ask(&unfinished.run, unfinished.request(decision)?, &cancel).await {
                stretch = prepare(instance, project, unfinished, Some(word)).await?;
                continue;
            }
        }
        return report::result(&envelope, session.json).map(|()| envelope.ending.outcome.into());
    }
}

/// Takes over a run that no process holds, with an answer if there is one, and sees it through.
pub async fn take_up(
    session: &Session,
    instance: &Instance,
    project: &Project,
    unfinished: Unfinished,
    word: Option<Word>,
) -> Result<Exit> {
    conduct(session, instance, project, prepare(instance, project, unfinished, word).await?).await
}

async fn prepare(
    instance: &Instance,
    project: &Project,
    unfinished: Unfinished,
    word: Option<Word>,
) -> Result<(Stage, Arc<Admitted>, Task)> {
    let (stage, name, run) =
        (Stage::new(false, unfinished.length(), None)?, operator_name(), unfinished.run.run.clone());
    let answer = word.map(|Word { decision, verdict, message, result }| {
        (decision, Said { verdict, by: did("operator", &name), message, result })
    });
    let takeover = Takeover { name, answer, observer: Some(stage.observer.clone()), cancel: stage.cancel.clone() };
    let (agent, task) = instance.take_up(project, unfinished, takeover).await.context(run)?;
    Ok((stage, agent, task))
}

/// A request, with the exact call and nothing of it left out.
pub fn show_request(run: &Run, Pending { request, message, arguments, data, .. }: &Pending) -> String {
    let exact = |bytes: &Vec<u8>| {
        str::from_utf8(bytes)
            .map_or_else(|_| bytes.escape_ascii().to_string(), |text| block(text).replace('\n', "\n        | "))
    };
    let fields = [
        ("agent", Some(line(format_args!("{} {}, for {}", run.start.agent, run.start.version, run.start.caller)))),
        ("why", Some(line(message))),
        (
            "call",
            request
                .call
                .as_ref()
                .map(|call| line(format_args!("{} {}", call.import, call.function.trim_start_matches("start")))),
        ),
        ("with", arguments.as_ref().map(exact)),
        ("data", data.as_ref().map(exact)),
        ("for", Some(line(request.addressed_to.join(", "))).filter(|names| !names.is_empty())),
        ("until", Some(format!("{:.0}", Time(request.expires_at)))),
    ];
    let fields =
        fields.into_iter().filter_map(|(label, text)| Some(format!("{DIM}{label:>7}{DIM:#}  {}\n", text?.trim_end())));
    format!("{BOLD}{}{BOLD:#}\n{}", line(&request.decision), fields.collect::<String>())
}

/// Asks at the terminal. `None` leaves the request open.
async fn ask(run: &Run, pending: &Pending, cancel: &CancellationToken) -> Option<Word> {
    let prompt = match pending.request.subject {
        Subject::Question => "Your answer (nothing to decide later):",
        Subject::UnknownResult => "Send it again? [y]es, [n]o, or nothing to decide later:",
        _ => "Approve? [y]es, [n]o, or nothing to decide later:",
    };
    anstream::eprint!("\n{}{prompt} ", show_request(run, pending));
    let typed = cancel
        .run_until_cancelled(tokio::task::spawn_blocking(|| std::io::stdin().lines().next()))
        .await?
        .ok()??
        .ok()?;
    let (verdict, message) = match typed.trim().to_lowercase().as_str() {
        "" => return None,
        _ if pending.request.subject == Subject::Question => (Verdict::Approved, Some(typed.trim().to_owned())),
        "y" | "yes" => (Verdict::Approved, None),
        "n" | "no" => (Verdict::Declined, None),
        _ => return None,
    };
    Some(Word { decision: pending.request.decision.clone(), verdict, message, result: None })
}
