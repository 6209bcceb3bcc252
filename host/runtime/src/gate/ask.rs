//! Raises a question for a person.

use std::collections::HashSet;

use remit_journal::decision::{Concerning, Request, Subject, correlation};
use remit_journal::{Payload, kind};

use super::{Call, Gate};
use crate::admission::Admitted;
use crate::halt::Halt;
use crate::team::Lineage;

/// A request that has no answer.
pub(crate) struct Asked {
    pub request: Request,
    pub message: String,
}

impl Asked {
    pub fn is_for_grant_of(&self, import: &str) -> bool {
        self.request.subject == Subject::Grant && self.request.call.as_ref().is_some_and(|call| call.import == import)
    }
}

/// The people who are among both. An empty list means anyone, so where there are none, this names nobody real.
fn both(these: Vec<String>, those: Vec<String>) -> Vec<String> {
    match Vec::from_iter(these.iter().filter(|name| those.contains(name)).cloned()) {
        _ if these.is_empty() || those.is_empty() => [these, those].concat(),
        none if none.is_empty() => vec![format!("someone who is both {} and {}", these.join("/"), those.join("/"))],
        some => some,
    }
}

impl Admitted {
    /// Whom a request about `import`, or else about the run, is for, and the people who may answer it. None means anyone.
    pub fn addressees(
        &self,
        subject: Subject,
        import: Option<&str>,
        lineage: Option<&Lineage>,
    ) -> (Vec<String>, Vec<String>) {
        let (authority, policy) = (self.agent.definition().authority(), &self.policy);
        let link = self.links.iter().find(|link| Some(link.grant.import.as_str()) == import);
        let matrix = link.and_then(|link| link.matrix.as_ref()).filter(|who| !who.is_empty());
        let sends = matches!(subject, Subject::Approval | Subject::UnknownResult);
        let required = Some(&authority.approval_requirements).filter(|who| sends && !who.is_empty());
        // A role that is misspelt, or not defined yet, must not mean that anyone will do.
        let is_strict = policy.knows_people || !policy.roles.is_empty();
        let are_people = matrix.is_some() || required.is_some() && is_strict;
        let mut addressed_to = matrix.or(required).unwrap_or(&authority.escalation_path).clone();
        let mut approvers = policy.people(&addressed_to, are_people);
        let requirements = lineage.iter().flat_map(|lineage| lineage.approvers.clone());
        let matrices =
            lineage.iter().flat_map(|lineage| &lineage.matrices).filter_map(|name| policy.matrix(name, import?));
        let inherited = requirements.map(|who| (who, is_strict)).chain(matrices.map(|who| (who, true)));
        for (mut required, are_people) in inherited.filter(|_| sends) {
            approvers = both(approvers, policy.people(&required, are_people));
            required.retain(|name| !addressed_to.contains(name));
            addressed_to.extend(required);
        }
        (addressed_to, approvers)
    }
}

impl Gate {
    fn concerning(&self, call: &Call) -> Concerning {
        Concerning {
            call: call.number,
            import: self.link(call).grant.import.clone(),
            function: call.function.into(),
            correlation: correlation(self.recorder.run(), call.number),
        }
    }

    /// The calls that wait with neither a request nor a child to show for them.
    pub fn held_back(&self) -> Vec<Concerning> {
        let asked: HashSet<_> = self.asked.iter().filter_map(|asked| Some(asked.request.call.as_ref()?.call)).collect();
        let is_shown = |number: &u32| {
            asked.contains(number)
                || self.children.loans.contains_key(number)
                || self.following.as_ref().is_some_and(|following| following.script.calls.contains_key(number))
        };
        let waiting = self.held.iter().chain(self.tickets.queued_calls());
        waiting.filter(|call| !is_shown(&call.number)).map(|call| self.concerning(call)).collect()
    }

    /// Records a request about `call`, or else about the run. `shown` is what a person is to judge.
    pub fn ask(&mut self, subject: Subject, call: Option<&Call>, shown: &str, message: String) -> Result<(), Halt> {
        let (link, policy) = (call.map(|call| &self.agent.links[call.slot]), &self.agent.policy);
        let import = link.map(|link| link.grant.import.as_str());
        let (addressed_to, approvers) = self.agent.addressees(subject, import, self.setting.lineage.as_deref());
        let run = self.recorder.run();
        let request = Request {
            decision: format!("{}_{}", run.replacen("run_", "dec_", 1), self.recorder.clock()),
            subject,
            call: call.map(|call| self.concerning(call)),
            policy: call.and_then(|call| call.ruling.as_deref().cloned()),
            approvers,
            addressed_to,
            expires_at: self.meter.now().0.saturating_add(policy.expiry.as_micros().try_into().unwrap_or(i64::MAX)),
        };
        let data = call.and_then(|call| call.data.as_deref()).map(|data| Payload::whole("data", data));
        let payloads = [Payload::whole("request", shown), Payload::whole("message", &message)].into_iter().chain(data);
        let recorded = self.record(kind::REQUEST, &request, payloads.filter(|payload| !payload.bytes.is_empty()));
        self.asked.push(Asked { request, message });
        recorded
    }
}
