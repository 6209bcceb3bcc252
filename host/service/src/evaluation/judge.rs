//! Holds a run to what its case expects, and says the first way in which it differs.

use anyhow::{Result, bail, ensure};
use remit_definition::wit::CONTEXT;
use remit_journal::{Envelope, Outcome};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::case::{Case, Wanted};
use super::pattern::{difference, shown};
use super::trace::{Made, Trace};

impl Case {
    pub(super) fn judge(&self, envelope: &Envelope, trace: &Trace) -> Result<()> {
        let (expect, ending, usage) = (&self.expect, &envelope.ending, envelope.usage);
        let calls: Vec<&Made> = trace.calls.values().collect();
        for unwanted in expect.never.iter().flatten() {
            if let Some(made) = calls.iter().find(|made| self.is_met(unwanted, made)) {
                bail!("a call under `never` was made: {}", made.seen);
            }
        }
        let outcome = expect.outcome.unwrap_or(Outcome::Completed);
        let ends_so = outcome == ending.outcome
            && expect.reason.is_none_or(|reason| ending.reason == Some(reason))
            && expect.budget_kind.is_none_or(|kind| ending.budget_kind == Some(kind));
        let ended = || {
            let detail = expect.reason.map(|reason| reason.as_str()).or(expect.budget_kind.map(|kind| kind.as_str()));
            let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
            let why = envelope.message.as_ref().map(|message| format!(": {message:.500}")).unwrap_or_default();
            format!("outcome: expected {}{detail}, got {ending}{why}", outcome.as_str())
        };
        // A call that went another way is the cause of what follows, so it comes first.
        match (self.judge_calls(&calls), ends_so) {
            (Err(cause), false) => bail!("{cause}; {}", ended()),
            (judged, _) => judged?,
        }
        ensure!(ends_so, ended());

        let parsed = |json: &Option<Box<RawValue>>| {
            json.as_ref().map_or(Ok(Value::Null), |json| serde_json::from_str(json.get()))
        };
        for (key, pattern, value) in [
            ("result", &expect.result, parsed(&envelope.result)?),
            ("quality", &expect.quality, parsed(&envelope.quality)?),
            ("message", &expect.message, json!(envelope.message)),
        ] {
            if let Some(difference) = pattern.as_ref().and_then(|pattern| difference(pattern, &value, self.exact)) {
                bail!("{key}{difference}");
            }
        }
        let most = expect.at_most.clone().unwrap_or_default();
        let counts = [
            ("tokens", most.tokens, usage.tokens),
            ("calls", most.calls, usage.calls),
            ("turns", most.turns, trace.turns),
            ("fuel", most.fuel, usage.fuel),
        ];
        let amounts = counts.map(|(key, most, used)| (key, most.map(|most| most as f64), used as f64));
        for (key, most, used) in amounts.into_iter().chain([("usd", most.usd, usage.usd)]) {
            if let Some(most) = most.filter(|most| used > *most) {
                bail!("{key}: expected at most {most}, got {used}");
            }
        }
        Ok(())
    }

    /// The expected calls come in their order. Others may come between them, unless the case is `exact`.
    fn judge_calls(&self, calls: &[&Made]) -> Result<()> {
        let Some(expected) = &self.expect.calls else { return Ok(()) };
        let counted: Vec<&Made> =
            calls.iter().copied().filter(|made| !self.exact || made.seen.import != CONTEXT).collect();
        let mut rest = counted.as_slice();
        for (index, wanted) in expected.iter().enumerate() {
            let among = if self.exact { &rest[..rest.len().min(1)] } else { rest };
            if let Some(at) = among.iter().position(|made| self.is_met(wanted, made)) {
                rest = &rest[at + 1..];
                continue;
            }
            let name = wanted.call.as_deref().unwrap_or_default();
            let nearest = among.iter().filter(|made| made.seen.is(&wanted.call, &wanted.function));
            match (nearest.filter_map(|made| self.departure(wanted, made)).next(), among.first()) {
                (Some(how), _) => bail!("calls[{index}], to {name}: {how}"),
                (None, Some(other)) if self.exact => {
                    bail!("calls[{index}]: expected a call to {name}, got {}", other.seen)
                }
                (None, _) if index > 0 => {
                    bail!("calls[{index}]: there is no call to {name} after calls[{}]", index - 1)
                }
                (None, _) => bail!("calls[0]: there is no call to {name}"),
            }
        }
        match rest.first().filter(|_| self.exact) {
            Some(extra) => bail!("calls[{}]: expected no more calls, got {}", expected.len(), extra.seen),
            None => Ok(()),
        }
    }

    fn is_met(&self, wanted: &Wanted, made: &Made) -> bool {
        made.seen.is(&wanted.call, &wanted.function) && self.departure(wanted, made).is_none()
    }

    /// How a call to the right import differs from `wanted`. With no word on its fate, it must have passed the gate.
    fn departure(&self, wanted: &Wanted, made: &Made) -> Option<String> {
        if let Some(difference) = made.seen.departure(&wanted.with, self.exact) {
            return Some(format!("with{difference}"));
        }
        let ruling = made.ruling.as_ref();
        let by = || ruling.map(|ruling| format!(", by the rule {ruling}")).unwrap_or_default();
        let differs = field("policy", &wanted.policy, ruling.map(|ruling| &ruling.decision))
            .map(|how| how + &by())
            .or_else(|| field("rule", &wanted.rule, ruling.map(|ruling| &ruling.rule)))
            .or_else(|| field("status", &wanted.status, Some(&made.fate)))
            .or_else(|| field("code", &wanted.code, made.code.as_ref()));
        let is_qualified =
            wanted.policy.is_some() || wanted.rule.is_some() || wanted.status.is_some() || wanted.code.is_some();
        differs.or_else(|| {
            (!is_qualified && !made.was_sent)
                .then(|| format!("it was not made; its status is {}{}", json!(made.fate), by()))
        })
    }
}

fn field<T: PartialEq + Serialize>(key: &str, expected: &Option<T>, found: Option<&T>) -> Option<String> {
    let expected = expected.as_ref().filter(|expected| found != Some(expected))?;
    let found = found.map_or("nothing".into(), |found| shown(&json!(found)));
    Some(format!("{key}: expected {}, got {found}", shown(&json!(expected))))
}
