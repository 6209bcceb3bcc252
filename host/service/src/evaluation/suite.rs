//! A file of cases, and the mistakes in it that would make a case pass without showing anything.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use remit_definition::wit::MODEL;
use remit_definition::{YamlLimits, read_yaml, suggestion, wit_name};
use remit_journal::Digest;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use super::case::{Case, Stub};
use super::pattern;

/// The folder beside a definition that holds its suites.
pub const CASES_FOLDER: &str = "cases";
/// The largest file of cases.
pub const MAX_SUITE_BYTES: u64 = 8 << 20;
const LIMITS: YamlLimits = YamlLimits { nodes: 500_000, depth: 64, bytes: MAX_SUITE_BYTES as usize };
const MAX_NAME_BYTES: usize = 200;
/// The most stubs, files or expected calls in one case.
const MAX_LIST: usize = 5000;
/// The most answers, operators or calls under `never`, each of which may be held against every call.
const MAX_SHORT_LIST: usize = 100;
const FINISHES: [&str; 5] = ["stop", "tool_calls", "length", "refusal", "context_window"];

/// The cases of one file.
#[derive(Debug)]
pub struct Suite {
    /// The digest of its text.
    pub digest: Digest,
    /// At least one, each with a name of its own.
    pub cases: Vec<Case>,
}

impl Suite {
    /// The id of the suite in a file of this name, in lower case. `None` where it is no suite.
    pub fn id_of(file: &str) -> Option<String> {
        let (id, ending) = file.rsplit_once('.')?;
        ["yaml", "yml"].contains(&ending.to_lowercase().as_str()).then(|| id.trim().to_lowercase())
    }

    /// Reads one case, or a list of them.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() as u64 <= MAX_SUITE_BYTES, "a suite is at most {} MiB", MAX_SUITE_BYTES >> 20);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let Cases(cases) = read_yaml(&text, LIMITS).map_err(|error| anyhow!(error.message))?;
        ensure!(!cases.is_empty(), "it has no case");
        let (mut names, mut expressions) = (BTreeSet::new(), 0);
        for (number, case) in (1..).zip(&cases) {
            let name = case.name.trim();
            ensure!(
                (1..=MAX_NAME_BYTES).contains(&name.len()),
                "case {number} needs a `name` of 1 to {MAX_NAME_BYTES} bytes"
            );
            ensure!(names.insert(name), "two cases are named `{name}`");
            case.check(&mut expressions).with_context(|| format!("the case `{name}`"))?;
        }
        Ok(Self { digest: Digest::of(text.as_bytes()), cases })
    }
}

struct Cases(Vec<Case>);

impl<'de> Deserialize<'de> for Cases {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Cases {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a case, or a list of cases")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, cases: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(cases)).map(Self)
    }

    fn visit_map<A: MapAccess<'de>>(self, case: A) -> Result<Self, A::Error> {
        Case::deserialize(MapAccessDeserializer::new(case)).map(|case| Self(vec![case]))
    }
}

impl Case {
    fn check(&self, expressions: &mut usize) -> Result<()> {
        let (calls, never) =
            (self.expect.calls.as_deref().unwrap_or_default(), self.expect.never.as_deref().unwrap_or_default());
        for (key, length, most) in [
            ("stubs", self.stubs.len() + self.guard_stubs.len(), MAX_LIST),
            ("files", self.files.len(), MAX_LIST),
            ("calls", calls.len(), MAX_LIST),
            ("never", never.len(), MAX_SHORT_LIST),
            ("answers", self.answers.len(), MAX_SHORT_LIST),
        ] {
            ensure!(length <= most, "`{key}` has more than {most} entries");
        }
        for (number, stub) in (1..).zip(self.stubs.iter().chain(&self.guard_stubs)) {
            stub.check().with_context(|| format!("stub {number}"))?;
        }
        ensure!(
            calls.iter().chain(never).all(|wanted| wanted.call.is_some()),
            "each of `calls` and `never` needs a `call`"
        );
        ensure!(self.answers.iter().all(|answer| answer.verdict.is_some()), "each answer needs a `verdict`");
        let is_random = |hex: &String| const_hex::decode_to_array::<_, 32>(hex).is_ok();
        ensure!(self.random.iter().all(is_random), "each of `random` is 64 hexadecimal digits");
        ensure!(self.clock.iter().all(|time| time.0 >= 0 && time.is_valid()), "`clock` starts in 1970");
        let of_calls = (self.stubs.iter().chain(&self.guard_stubs).map(|stub| &stub.with))
            .chain(self.answers.iter().map(|answer| &answer.with))
            .chain(calls.iter().chain(never).map(|wanted| &wanted.with));
        let of_end = [&self.expect.result, &self.expect.message, &self.expect.quality].into_iter().flatten();
        let patterns = of_calls.flatten().map(|with| (with, false)).chain(of_end.map(|pattern| (pattern, true)));
        let operators =
            patterns.filter(|_| !self.exact).map(|(pattern, is_once)| pattern::check(pattern, is_once, expressions));
        ensure!(operators.sum::<Result<usize>>()? <= MAX_SHORT_LIST, "it has more than {MAX_SHORT_LIST} operators");
        Ok(())
    }

    /// Writes each `call` as the start of the imports that it means. A misspelt `never` would always hold.
    pub(super) fn resolve(&mut self, own: &[&str], of_guard: &[&str], of_instance: &[&str]) -> Result<()> {
        let stubbed = self.stubs.iter_mut().map(|stub| &mut stub.call);
        let answered = self.answers.iter_mut().map(|answer| &mut answer.call);
        let wanted = self.expect.calls.iter_mut().flatten().map(|wanted| &mut wanted.call);
        stubbed.chain(answered).chain(wanted).try_for_each(|name| resolve(name, own))?;
        self.guard_stubs.iter_mut().try_for_each(|stub| resolve(&mut stub.call, of_guard))?;
        let known = [own, of_instance].concat();
        self.expect.never.iter_mut().flatten().try_for_each(|unwanted| resolve(&mut unwanted.call, &known))?;
        let is_for_model = |stub: &Stub| stub.call.as_deref() == Some(MODEL);
        let speaks = |stub: &Stub| {
            stub.tool_calls.is_some() || stub.finish.is_some() || stub.model.is_some() || stub.tokens.is_some()
        };
        ensure!(
            self.stubs.iter().chain(&self.guard_stubs).all(|stub| is_for_model(stub) || !speaks(stub)),
            "only a stub of the model has `tool_calls`, `finish`, `model` or `tokens`"
        );
        Ok(())
    }
}

fn resolve(name: &mut Option<String>, imports: &[&str]) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let (kind, rest) = name.trim().rsplit_once(':').map_or((None, name.trim()), |(kind, rest)| (Some(kind), rest));
    let path = rest.split('/').map(wit_name).collect::<Vec<_>>().join("/");
    let kinds = kind.map_or(vec!["tool:", "agent:", "memory:", "files:", "remit:agent/"], |_| Vec::new());
    let spellings = kinds
        .iter()
        .map(|kind| format!("{kind}{path}"))
        .chain(kind.map(|kind| format!("{}:{path}", kind.to_lowercase())));
    let meant: Vec<String> =
        spellings.filter(|start| imports.iter().any(|import| pattern::covers(start, import))).collect();
    match meant.as_slice() {
        [only] => *name = only.clone(),
        [] => {
            let short = imports
                .iter()
                .map(|import| import.trim_start_matches("remit:agent/").rsplit(':').next().unwrap_or_default());
            match suggestion(&path, short) {
                Some(nearest) => bail!("there is no import `{name:.200}`; did you mean `{nearest}`?"),
                None => bail!("there is no import `{name:.200}`; `remit inspect` lists the agent's"),
            }
        }
        several => bail!("`{name}` could be {}; write one of them", several.join(" or ")),
    }
    Ok(())
}

impl Stub {
    fn check(&self) -> Result<()> {
        ensure!(self.call.is_some(), "it needs a `call`");
        ensure!(self.times != Some(0), "with `times: 0` it answers nothing");
        let replies = [
            self.reply.is_some() || self.tool_calls.is_some(),
            self.text.is_some(),
            self.hex.is_some(),
            self.error.is_some(),
            self.denied.is_some(),
            self.unknown.is_some(),
            self.hangs == Some(true),
        ];
        ensure!(
            replies.into_iter().filter(|is_given| *is_given).count() == 1,
            "it needs just one of `reply`, `text`, `hex`, `error`, `denied`, `unknown` and `hangs`"
        );
        self.hex.as_ref().map(const_hex::decode).transpose().context("`hex`")?;
        ensure!(
            self.tool_calls.iter().flatten().all(|call| call.name.is_some()),
            "each of `tool_calls` needs a `name`"
        );
        let is_known = self.finish.as_deref().is_none_or(|finish| FINISHES.contains(&finish));
        ensure!(is_known, "`finish` is one of {}", FINISHES.join(", "));
        Ok(())
    }
}
