//! `remit inspect`: what an agent can do.

use std::path::PathBuf;

use anyhow::Result;
use remit_definition::spec::{ApprovalTier, Mount, SideEffectClass, Tier};
use remit_definition::{Agent, Budget, Capability, Catalog, Grant, MemoryAction, SHELL, ToolGrant, WEB, wit};
use serde_json::json;

use crate::Exit;
use crate::session::{self, Examined, Session};
use crate::terminal::{BOLD, DIM, grouped, line, out, print_json, table};

#[derive(clap::Args)]
pub struct Inspect {
    /// A built component, a definition, or the folder that holds one
    #[arg(default_value = ".")]
    file: PathBuf,
}

impl Inspect {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let config = session.config()?;
        let Examined { agent, digest, team, .. } = session::examine(&self.file, &config)?;
        let (definition, catalog) = (agent.definition(), config.catalog());
        let meanings = |agent: &Agent| {
            let meaning = |grant: &Grant| [grant.import.clone(), describe(&grant.capability, agent, &catalog)];
            agent.grants().iter().map(meaning).collect::<Vec<_>>().into_iter()
        };
        let listed = |agent| {
            Vec::from_iter(meanings(agent).map(|[import, meaning]| json!({ "import": import, "meaning": meaning })))
        };
        if session.json {
            print_json(&json!({
                "agent": agent.id(),
                "version": definition.version(),
                "digest": digest,
                "imports": agent.imports().collect::<Vec<_>>(),
                "grants": listed(&agent),
                "reachable": Vec::from_iter(team.iter().map(|member| {
                    json!({ "agent": member.id(), "version": member.definition().version(), "grants": listed(member) })
                })),
                "decision_scope": definition.authority().scope(),
                "budgets": agent.budgets(),
                "world": wit::world(&agent),
                "definition": definition,
            }))?;
            return Ok(Exit::Done);
        }

        let digest = digest.map(|digest| format!("  {DIM}{digest}{DIM:#}")).unwrap_or_default();
        out!("{BOLD}{} {}{BOLD:#}{digest}", line(agent.id()), line(definition.version()));
        definition.purpose.mission.iter().for_each(|mission| out!("{}", line(mission)));
        section("It can do this, and nothing else", meanings(&agent));
        for member in &team {
            section(
                &line(format_args!("Through {} {}, it can", member.id(), member.definition().version())),
                meanings(member).skip(1),
            );
        }
        let authority = definition.authority();
        let flags: Vec<_> = authority.flags().into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
        let terms = [
            ("status", definition.status.to_string()),
            ("decision_scope", authority.scope().to_string()),
            ("flags", if flags.is_empty() { "none".into() } else { flags.join(", ") }),
            ("governance_class", authority.governance_class.to_string()),
            ("risk_tier", authority.risk_tier.to_string()),
        ];
        section("Authority", terms.into_iter().map(|(key, value)| [key.to_owned(), value]));
        let (asked, allowed) = (agent.budgets(), agent.budgets().capped(config.ceilings()));
        let uses_model = agent.grants().iter().any(|grant| grant.capability == Capability::Model);
        let budgets =
            Budget::ALL.iter().filter(|budget| uses_model || !matches!(budget, Budget::Tokens | Budget::Turns));
        section(
            "Each run may use",
            budgets
                .map(|&budget| {
                    let cap = if allowed[budget] < asked[budget] {
                        format!(" ({} on this instance)", grouped(allowed[budget]))
                    } else {
                        String::new()
                    };
                    [budget.key().to_owned(), grouped(asked[budget]) + &cap]
                })
                .chain(config.ceilings().usd(definition).map(|usd| ["usd_budget".into(), usd.to_string()])),
        );
        out!("\n{}", wit::world(&agent).trim_end());
        Ok(Exit::Done)
    }
}

fn section(title: &str, rows: impl Iterator<Item = [String; 2]>) {
    out!("\n{BOLD}{title}{BOLD:#}");
    table(&rows.map(|row| row.map(line)).collect::<Vec<_>>()).for_each(|row| out!("  {row}"));
}

fn describe(capability: &Capability, agent: &Agent, catalog: &Catalog) -> String {
    let definition = agent.definition();
    match capability {
        Capability::Context => "log, wait, and read the clock, random bytes and its budget".into(),
        Capability::Model => "send what it knows to a language model".into(),
        Capability::Events => format!("emit {}", definition.contracts.emitted_events.join(", ")),
        Capability::Decision => format!("ask {}", definition.authority().escalation_path.join(", then ")),
        Capability::Tool(grant) => describe_tool(grant, agent, catalog),
        Capability::Memory(MemoryAction::Read(Tier::Working), _) => "read its working memory".into(),
        Capability::Memory(MemoryAction::Propose(Tier::Working), _) => {
            "write working memory, which ends with the session".into()
        }
        Capability::Memory(MemoryAction::Read(tier), _) => {
            format!("recall {tier} memory, within one {}", definition.memory_profile.recall_scope)
        }
        Capability::Memory(MemoryAction::Propose(tier), _) => format!("propose writes to {tier} memory"),
        Capability::Memory(MemoryAction::Forget, _) => "propose that memory be erased, if policy allows".into(),
        Capability::Memory(MemoryAction::Commit, _) => "commit proposals to memory, if it is the curator".into(),
        Capability::ReadFiles(Mount::Working) => "read its scratch files".into(),
        Capability::WriteFiles(Mount::Working) => "write scratch files, which end with the run".into(),
        Capability::ReadFiles(Mount::Workspace) => "read, list and search the workspace, less its secrets".into(),
        Capability::ReadFiles(tier) => format!("read the project's {tier} reference documents"),
        Capability::WriteFiles(_) => {
            format!("write and remove files in the workspace{}", approval(definition.approval_for_effects(None)))
        }
        Capability::Agent(id) => format!("hand work to the agent {id}"),
    }
}

fn describe_tool(grant: &ToolGrant, agent: &Agent, catalog: &Catalog) -> String {
    let definition = agent.definition();
    let bound = catalog.class(&grant.tool, &grant.operation);
    let class = grant.class.max(bound.unwrap_or_default());
    let effect = match (class, definition.authority().can_execute) {
        (SideEffectClass::None, true) if bound.is_none() => "with whatever effects the operator binds to it",
        (SideEffectClass::None, _) => "which changes nothing",
        (SideEffectClass::AppendOnlyWrite, _) => "which adds to a record",
        (_, false) => "but is denied here, as the operator classes it as a write",
        (SideEffectClass::InternalWrite, true) => "which changes an internal system",
        (SideEffectClass::ExternalWrite, true) => "which changes an outside system",
    };
    let tier =
        if class.needs_execute() { grant.approval.max(definition.approval_for_effects(None)) } else { grant.approval };
    let rates: String = grant.rate_limits.iter().map(|limit| format!(", at most {limit}")).collect();
    let what = match (grant.tool.as_str(), grant.operation.as_str()) {
        SHELL => "run commands that read and change the workspace, where the operator passes --allow-shell".into(),
        WEB => "fetch pages from the hosts that the operator lists".into(),
        (tool, operation) => format!("call {operation} on {tool}, {effect}"),
    };
    format!("{what}{}{rates}", approval(tier))
}

fn approval(tier: ApprovalTier) -> &'static str {
    match tier {
        ApprovalTier::None => "",
        ApprovalTier::Policy => ", if policy allows",
        ApprovalTier::Human => ", if a person approves",
    }
}
