//! The questions that an agent asks its peer, and the peer's answers. A peer answers nothing else.

use anyhow::{Result, ensure};
use remit_journal::decision::{self, Request, Subject, Verdict};
use remit_journal::kind;
use remit_runtime::{CancellationToken, Said};
use remit_store::Run;
use serde_json::Value;

use super::request::{TaskRequest, conceal, reused};
use super::{Endpoint, PeerTask};
use crate::access::Refusal;
use crate::history::read_run;
use crate::unfinished::{Takeover, Unfinished};

/// One message of a task.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// Its id.
    pub id: String,
    /// Whether the peer sent it, and not the agent.
    pub is_peers: bool,
    /// Its text, or its data.
    pub content: Value,
}

/// Whether it is the agent's own question, and is for nobody but its caller.
fn is_open_question(request: &Request) -> bool {
    request.subject == Subject::Question && request.approvers.is_empty() && request.addressed_to == ["caller"]
}

impl Endpoint {
    /// Whether both the version that ran and this one let the peer answer.
    async fn takes_answers(&self, run: &Run) -> Result<bool> {
        let ran = self.ran(run).await?;
        let allowed = ran.definition().interop.a2a().is_some_and(|profile| profile.peer_answers_questions);
        Ok(allowed && self.profile().peer_answers_questions)
    }

    /// The question `decision`, whose call had these `arguments`, as the peer is shown it.
    async fn asked(&self, run: &Run, decision: &str, arguments: &[u8]) -> Result<Turn> {
        let mut content =
            serde_json::from_slice(arguments).unwrap_or_else(|_| String::from_utf8_lossy(arguments).into());
        self.redact(run, vec![&mut content]).await?;
        if content.as_object().is_some_and(|fields| fields.len() == 1) && content["question"].is_string() {
            content = content["question"].take();
        }
        Ok(Turn { id: decision.into(), is_peers: false, content })
    }

    /// The question that `run` waits for its peer to answer, if any.
    pub(super) async fn question(&self, run: &Run) -> Result<Option<(Turn, Unfinished)>> {
        if !run.is_waiting() || !self.takes_answers(run).await? {
            return Ok(None);
        }
        let unfinished = match Unfinished::read(&self.member.project, &run.run).await {
            Err(error) if error.is::<Refusal>() => return Ok(None),
            unfinished => unfinished?,
        };
        let Some(open) = unfinished.script.pending.iter().find(|pending| is_open_question(&pending.request)) else {
            return Ok(None);
        };
        let turn = self.asked(run, &open.request.decision, open.arguments.as_deref().unwrap_or_default()).await?;
        Ok(Some((turn, unfinished)))
    }

    /// Gives the task `id` its peer's answer. With `wait`, it has then ended or waits again.
    pub(super) async fn answer(&self, id: &str, request: TaskRequest, wait: bool) -> Result<PeerTask> {
        let (row, member) = (self.row(id).await?, &self.member);
        let is_consistent = request.context_id.as_ref().is_none_or(|named| *named == row.origin.context);
        ensure!(is_consistent, Refusal::invalid("bad_task", "the `contextId` is not that of the task"));
        // A message that is sent again must not answer the next question too.
        let claim = self.claim(&request);
        if let Some((key, content)) = claim
            && let Some(first) = member.project.claimed(key).await?
        {
            ensure!(first == (content, row.run.run), reused());
            member.run(id, wait).await?;
            return self.task(id).await;
        }
        let unasked =
            Refusal::conflict("not_asked", "this task has no question for you; send a new task in its context");
        let (question, unfinished) = self.question(&row.run).await?.ok_or(unasked)?;
        let (instance, by) = (member.instance(), member.did.clone());
        let text = request.input.as_str().map_or_else(|| request.input.to_string(), String::from);
        let place = instance.place(&member.project, text.len()).map_err(conceal)?;
        let said = Said { verdict: Verdict::Approved, by: by.clone(), message: Some(text), result: None };
        let (name, answer, held) = (member.name.clone(), Some((question.id, said)), instance.hold(&id.into()));
        let takeover = Takeover { name, by, answer, observer: None, cancel: CancellationToken::new() };
        let (agent, mut task) = instance.take_up(&member.project, unfinished, takeover).await.map_err(conceal)?;
        task.queueing.place = Some(Box::new(place));
        if let Some((key, content)) = claim {
            let mut transaction = member.project.begin().await?;
            // The answer stands either way, and the id stays its first message's.
            if transaction.claimed(key).await?.is_none() {
                transaction.claim_key(key, content, id).await?;
            }
            transaction.commit().await?;
        }
        instance.set_going(&member.project, agent, task, held, wait).await.map_err(conceal)?;
        self.task(id).await
    }

    /// The last `most` messages of the task `id`: its input, and each question that its peer answered, with the answer.
    pub async fn history(&self, id: &str, most: usize) -> Result<Vec<Turn>> {
        let (mut row, mut questions, mut said) = (self.row(id).await?, Vec::new(), Vec::new());
        let own = |id, content| Turn { id, is_peers: true, content };
        let read = read_run(&self.member.project, &mut row.run, |record, payloads| {
            match &*record.kind {
                kind::START => {
                    let input = payloads.get("input").and_then(|json| serde_json::from_slice(&json).ok());
                    said.extend(input.map(|input| (None, own(row.origin.message.clone(), input))));
                }
                kind::REQUEST if is_open_question(&record.body()?) => {
                    questions.push((record.id, payloads.get("request")))
                }
                kind::ANSWER if record.actor == self.member.did => {
                    let decision::Answer { decision, request, .. } = record.body()?;
                    let question = questions.iter().find(|(id, _)| *id == request).and_then(|(_, asked)| asked.clone());
                    if let Some((question, answer)) = question.zip(payloads.get("message")) {
                        let answer = own(format!("{decision}-answer"), String::from_utf8(answer)?.into());
                        said.push((Some((decision, question)), answer));
                    }
                }
                _ => {}
            }
            Ok(())
        });
        read.await?;
        let mut turns = Vec::new();
        for (question, turn) in said {
            if let Some((decision, arguments)) = question {
                turns.push(self.asked(&row.run, &decision, &arguments).await?);
            }
            turns.push(turn);
        }
        Ok(turns.split_off(turns.len().saturating_sub(most)))
    }
}
