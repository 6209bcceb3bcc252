//! Policy: the operator's packs, and who is asked when they do not settle a call. It fails closed.

mod depth;
mod facts;
mod favour;
mod pack;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use cedar_policy::{Authorizer, Entities, Entity, EntityUid, PolicySet, Request, RestrictedExpression};
use remit_definition::{Agent, Catalog, Grant};
use remit_journal::Digest;
use remit_journal::decision::{Decision, Ruling};
use serde_json::json;

use crate::admission::Admitted;
pub use facts::Proposal;
use facts::{CONTEXT, PRINCIPAL, uid};
pub use pack::Pack;

/// A call with more bytes of arguments is ruled on away from the threads that all runs share.
const BRIEF_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

/// The operator's governance.
#[derive(Clone, Default)]
pub struct Policy {
    /// These apply to every call of every agent.
    pub packs: Vec<Arc<Pack>>,
    /// An agent that judges each effect too, with the context that it is given.
    pub guard: Option<(Arc<Admitted>, String)>,
    /// For each matrix, who must approve which imports. An import may end in `*`.
    pub matrices: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// The people behind the names that definitions and matrices use.
    pub roles: BTreeMap<String, Vec<String>>,
    /// Whether people prove their names, as a project's members do.
    pub knows_people: bool,
    /// How long a request waits for an answer.
    pub expiry: Duration,
}

/// The rules that concern one import of one agent.
pub struct Rules {
    sets: Vec<(Arc<Pack>, PolicySet)>,
    scope: [EntityUid; 3],
    entities: Entities,
    /// Which fields of the context any of them names. No other is built.
    fields: [bool; CONTEXT.len()],
    /// The last facts that they ruled on, and their rulings. Only kept where facts can repeat.
    last: Mutex<Option<(Proposal, Vec<Ruling>)>>,
}

/// A ruling that comes from no pack.
pub(crate) fn ruling(decision: Decision, rule: impl Into<String>) -> Ruling {
    Ruling { decision, rule: rule.into(), pack: None, digest: None }
}

fn covers(pattern: &str, import: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == import, |start| import.starts_with(start))
}

impl Policy {
    /// Refuses a matrix row that covers nothing and a role that nobody has, since either would ask less than was meant.
    pub fn validate(self, catalog: &Catalog) -> anyhow::Result<Self> {
        let imports = pack::governed_imports(catalog);
        for (name, pattern) in self.matrices.iter().flat_map(|(name, rows)| rows.keys().map(move |row| (name, row))) {
            ensure!(
                pack::is_delegation(pattern) || imports.iter().any(|import| covers(pattern, import)),
                "in the matrix `{name}`, `{pattern}` covers no import; there are {}",
                imports.join(", ")
            );
        }
        for (role, people) in &self.roles {
            ensure!(!people.is_empty(), "nobody has the role `{role}`");
        }
        Ok(self)
    }

    /// `None` where no rule concerns the import, so that such calls cost nothing.
    pub fn rules(&self, agent: &Agent, digest: Digest, grant: &Grant) -> Option<Arc<Rules>> {
        self.packs.first()?;
        let scope = [uid("Agent", agent.id()), uid("Action", &grant.import), uid("Tool", grant.parts()[1])];
        let sets = self.packs.iter().map(|pack| (pack.clone(), pack.concerning(&scope)));
        let sets: Vec<_> = sets.filter(|(_, set)| !set.is_empty()).collect();
        sets.first()?;
        let values = [
            agent.definition().version().into(),
            agent.definition().authority().risk_tier.to_string(),
            digest.to_string(),
        ];
        let fields = PRINCIPAL.map(String::from).into_iter().zip(values.map(RestrictedExpression::new_string));
        let principal =
            Entity::new(scope[0].clone(), fields.collect(), Default::default()).expect("the fields are text");
        let entities = Entities::from_entities([principal], None).expect("there is one entity");
        let rules = sets.iter().flat_map(|(_, set)| set.policies());
        let text: String = rules.map(|rule| rule.to_json().expect("it was converted on loading").to_string()).collect();
        Some(Arc::new(Rules {
            sets,
            entities,
            scope,
            last: Mutex::default(),
            fields: CONTEXT.map(|name| text.contains(&format!("\"{name}\""))),
        }))
    }

    /// Whether a rule would treat any agent with `id` better than others, in any project.
    pub fn favours(&self, id: &str) -> bool {
        self.packs.iter().flat_map(|pack| &pack.favoured).any(|pattern| pattern.matches(id))
    }

    pub(crate) fn has_pack(&self, name: &str) -> bool {
        self.packs.iter().any(|pack| pack.name == name)
    }

    /// Who the matrix `name` says must approve `import`. `None` where there is no such matrix.
    pub(crate) fn matrix(&self, name: &str, import: &str) -> Option<Vec<String>> {
        let rows = self.matrices.get(name)?.iter().filter(|(pattern, _)| covers(pattern, import));
        // The longest pattern is the most specific.
        Some(rows.max_by_key(|(pattern, _)| pattern.len()).map(|(_, who)| who.clone()).unwrap_or_default())
    }

    /// The people whom `names` stand for. Where `are_people`, a name that is no role is a person's.
    pub(crate) fn people(&self, names: &[String], are_people: bool) -> Vec<String> {
        let expand = |name: &String| {
            self.roles.get(name).cloned().unwrap_or_else(|| are_people.then(|| name.clone()).into_iter().collect())
        };
        names.iter().flat_map(expand).collect()
    }
}

impl Rules {
    /// Whether any of them reads `context.trust`.
    pub(crate) fn read_trust(&self) -> bool {
        self.fields[CONTEXT.len() - 1]
    }

    /// What each pack that has a matching rule makes of `proposal`, whose arguments take `bytes`. `None` where it cannot
    /// be evaluated in time.
    pub async fn decide(self: Arc<Self>, mut proposal: Proposal, bytes: usize) -> Option<Vec<Ruling>> {
        let can_repeat = proposal.forget_call_unless_read(self.fields);
        if let Some((facts, rulings)) = &*self.last.lock().expect("nothing panics under this lock")
            && *facts == proposal
        {
            return Some(rulings.clone());
        }
        let evaluate = move || {
            let rulings = self.evaluate(&proposal)?;
            if can_repeat {
                *self.last.lock().expect("nothing panics under this lock") = Some((proposal, rulings.clone()));
            }
            Some(rulings)
        };
        // In a task of its own, because Cedar measures what is left of its stack, which it cannot do on a guest's.
        match bytes {
            ..BRIEF_BYTES => tokio::spawn(async { evaluate() }).await.ok()?,
            _ => tokio::time::timeout(PATIENCE, tokio::task::spawn_blocking(evaluate)).await.ok()?.ok()?,
        }
    }

    /// Says of a file's path and size whether reading it, in place of `search`, would get no stricter a ruling than `most`.
    pub(crate) fn readable(
        self: Arc<Self>,
        search: Proposal,
        most: Decision,
    ) -> impl Fn(&Path, u64) -> bool + Send + Sync {
        move |path, size| {
            let arguments = json!({ "path": path.to_string_lossy(), "offset": 0, "length": size });
            let rulings = self.evaluate(&Proposal { operation: "read".into(), arguments, ..search.clone() });
            rulings.is_some_and(|rulings| rulings.iter().all(|ruling| ruling.decision <= most))
        }
    }

    fn evaluate(&self, proposal: &Proposal) -> Option<Vec<Ruling>> {
        let [agent, action, tool] = self.scope.clone();
        let request = Request::new(agent, action, tool, proposal.context(self.fields)?, None).ok()?;
        let rulings = self.sets.iter().filter_map(|(pack, set)| {
            let response = Authorizer::new().is_authorized(&request, set, &self.entities);
            // Asking for an annotation by name would run Cedar's parser on that name, which costs more than the decision.
            let escalates =
                |id| set.policy(id).is_some_and(|rule| rule.annotations().any(|(name, _)| name == "escalate"));
            let matched = response.diagnostics().reason().map(|id| match response.decision() {
                _ if escalates(id) => (Decision::Escalate, id.to_string()),
                cedar_policy::Decision::Allow => (Decision::Allow, id.to_string()),
                cedar_policy::Decision::Deny => (Decision::Block, id.to_string()),
            });
            // Cedar skips a rule that fails, even a `forbid`. Its message can quote arguments, so it is not kept.
            let failed = response.diagnostics().errors().map(
                |cedar_policy::AuthorizationError::PolicyEvaluationError(error)| {
                    (Decision::Escalate, format!("{} (failed to evaluate)", error.policy_id()))
                },
            );
            let (decision, rule) = matched.chain(failed).max()?;
            Some(Ruling { decision, rule, pack: Some(pack.name.clone()), digest: Some(pack.digest) })
        });
        Some(rulings.collect())
    }
}
