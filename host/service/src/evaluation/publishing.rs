//! The suites that a definition names must pass, on the instance itself, before it is published.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use remit_build::Package;
use remit_journal::Digest;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use utoipa::ToSchema;

use super::{Bench, CASES_FOLDER, MAX_SUITE_BYTES, Suite};
use crate::access::{Member, Refusal};

const MAX_SUITES: usize = 32;
const MAX_CASES: usize = 500;
/// For all of one version's cases together.
const MAX_TIME: Duration = Duration::from_secs(120);

/// A built component, with the suites that its definition names.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestedComponent {
    /// The file from `remit build`, in hexadecimal.
    #[serde(with = "const_hex::serde::no_prefix")]
    #[schema(value_type = String)]
    pub component: Vec<u8>,
    /// Each suite's text, as `cases/ID.yaml`.
    pub files: BTreeMap<String, String>,
}

/// A suite that a version passed when it was published.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Passed {
    /// Its id.
    pub suite: String,
    /// The digest of its text.
    #[schema(value_type = String)]
    pub digest: Digest,
    /// The name of each of its cases.
    pub cases: Vec<String>,
}

fn failed(detail: String) -> Refusal {
    Refusal::invalid("evaluation_failed", format!("{detail:.2000}"))
}

impl Member {
    /// Runs the suites among `files` that `package` names, on this member's terms, until a case fails.
    pub(crate) async fn evaluate(&self, package: Arc<Package>, files: BTreeMap<String, String>) -> Result<Vec<Passed>> {
        let named = package.agent().definition().observability.eval_suite_ids.iter();
        let named: BTreeSet<String> = named.map(|id| id.trim().to_lowercase()).collect();
        if named.is_empty() {
            return Ok(Vec::new());
        }
        let _permit = self.access().0.evaluations.acquire().await?;
        let suites = self.build(move || read(named, files)).await?;
        let (config, engine) = (self.instance().config(), self.instance().0.engine.clone());
        let caller = (self.project.name().clone(), self.allowance().filter(|_| !self.is_instance_scope()));
        let bench = self
            .build(move || Bench::on(engine, TempDir::with_prefix("remit-cases-")?, &config, caller, package))
            .await?;

        let run = async {
            let mut passed = Vec::new();
            for (suite, Suite { digest, cases }) in suites {
                let names: Vec<String> = cases.iter().map(|case| case.name.clone()).collect();
                for (name, case) in names.iter().zip(cases) {
                    let refuse = |cause| failed(format!("in the suite `{suite}`, `{name}` fails: {cause:#}"));
                    bench.run(case).await.map_err(refuse)?;
                }
                passed.push(Passed { suite, digest, cases: names });
            }
            Ok(passed)
        };
        let is_late = |_| failed(format!("the suites take longer than {} s", MAX_TIME.as_secs()));
        tokio::time::timeout(MAX_TIME, run).await.map_err(is_late)?
    }
}

fn read(named: BTreeSet<String>, files: BTreeMap<String, String>) -> Result<Vec<(String, Suite)>> {
    let invalid = |detail: String| Refusal::invalid("invalid_suite", format!("{detail:.2000}"));
    ensure!(named.len() <= MAX_SUITES, invalid(format!("`eval_suite_ids` names more than {MAX_SUITES} suites")));
    let id_of = |path: &str| Suite::id_of(path.strip_prefix(CASES_FOLDER)?.strip_prefix('/')?);
    let texts: BTreeMap<String, String> =
        files.into_iter().filter_map(|(path, text)| Some((id_of(&path)?, text))).collect();
    let (mut suites, mut cases, mut bytes) = (Vec::new(), 0, 0);
    for id in named {
        let detail =
            format!("`eval_suite_ids` names `{id:.200}`, and no `{CASES_FOLDER}/{id:.200}.yaml` came with the agent");
        let text = texts.get(&id).ok_or_else(|| Refusal::invalid("suite_missing", detail))?;
        bytes += text.len() as u64;
        ensure!(bytes <= MAX_SUITE_BYTES, invalid(format!("the suites are more than {} MiB", MAX_SUITE_BYTES >> 20)));
        let suite = Suite::parse(text).map_err(|cause| invalid(format!("the suite `{id:.200}`: {cause:#}")))?;
        cases += suite.cases.len();
        ensure!(cases <= MAX_CASES, invalid(format!("the suites have more than {MAX_CASES} cases")));
        suites.push((id, suite));
    }
    Ok(suites)
}
