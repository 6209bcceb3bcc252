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
use remit_service::insight::text::reveal;
use remit_service::runs::OpenRequest;
use remit_service::{Instance, Observer, Takeover, Unfinished};
use remit_store::{Project, Run};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use crate::Exit;
use crate::session::{Session, operator_name};
use crate::terminal::{BOLD, DIM, WARN, line};
pub use report::{capability, result, show_preview};

/// A request's id, and a person's answer to it.
type Word = (String, Said);

/// The showing of one stretch of a run.
pub struct Stage {
    pub observer: Observer,
    pub cancel: CancellationToken,
    progress: std::thread::JoinHandle<()>,
}

/// Is cancelled by Ctrl-C, `kill` or a closed terminal.
pub fn interruption() -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| cancel.cancel()) });
    }
    Ok(cancel)
}

impl Stage {
    /// Shows the records from the clock `from`. An [`interruption`] ends the
    /// run as `cancelled`, with its journal sealed.
    pub fn new(verbose: bool, from: u64, shell_workspace: Option<&Path>) -> Result<Self> {
        let cancel = interruption()?;
        let (observer, progress) = report::progress(verbose, from, changes::Changes::watch(shell_workspace));
        Ok(Self { observer, cancel, progress })
    }

    async fn play(self, instance: &Instance, project: &Project, agent: &Arc<Admitted>, task: Task) -> Result<Envelope> {
        let finished = instance.run(project, agent, task).await;
        drop(self.observer);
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
        return result(&envelope, session);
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
    let by = did("operator", &name);
    let takeover =
        Takeover { name, by, answer: word, observer: Some(stage.observer.clone()), cancel: stage.cancel.clone() };
    let (agent, task) = instance.take_up(project, unfinished, takeover).await.context(run)?;
    Ok((stage, agent, task))
}

/// `text`, with what would not be seen spelled out in colour.
fn marked(text: &str) -> String {
    let piece = |(plain, hidden): (&str, Option<String>)| match hidden {
        Some(spelled) => format!("{plain}{WARN}{spelled}{WARN:#}"),
        None => plain.to_owned(),
    };
    reveal(text).map(piece).collect()
}

/// A request, with the exact call and nothing of it left out.
pub fn show_request(request: &Value) -> String {
    let text = |field: &str| request[field].as_str();
    let one = |field| line(text(field).unwrap_or_default());
    let exact = |field| text(field).map(|text| marked(text).replace('\n', "\n        | "));
    let addressed_to = request["addressed_to"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let fields = [
        ("agent", Some(format!("{} {}, for {}", one("agent"), one("version"), one("caller")))),
        ("why", Some(one("message"))),
        ("call", text("import").map(|_| format!("{} {}", one("import"), one("function").trim_start_matches("start")))),
        ("with", exact("request")),
        (if request["is_escaped"] == true { "bytes" } else { "data" }, exact("data")),
        ("for", Some(line(addressed_to.collect::<Vec<_>>().join(", "))).filter(|names| !names.is_empty())),
        ("until", one("expires_at").parse::<Time>().ok().map(|at| format!("{at:.0}"))),
    ];
    let fields =
        fields.into_iter().filter_map(|(label, text)| Some(format!("{DIM}{label:>7}{DIM:#}  {}\n", text?.trim_end())));
    format!("{BOLD}{}{BOLD:#}\n{}", one("id"), fields.collect::<String>())
}

/// Asks at the terminal. `None` leaves the request open.
async fn ask(run: &Run, pending: &Pending, cancel: &CancellationToken) -> Option<Word> {
    let prompt = match pending.request.subject {
        Subject::Question => "Your answer (nothing to decide later):",
        Subject::UnknownResult => "Send it again? [y]es, [n]o, or nothing to decide later:",
        _ => "Approve? [y]es, [n]o, or nothing to decide later:",
    };
    anstream::eprint!("\n{}{prompt} ", show_request(&OpenRequest::of(run, pending).0));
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
    Some((
        pending.request.decision.clone(),
        Said { verdict, by: did("operator", &operator_name()), message, result: None },
    ))
}
