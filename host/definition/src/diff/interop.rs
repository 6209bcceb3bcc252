//! Compares how two versions of an agent are offered to other systems.

use super::Changes;
use super::Direction::{Narrower, Wider};
use crate::a2a::covers;
use crate::spec::{A2aProfile, Interop};

impl Changes {
    pub(super) fn interop(&mut self, old: &Interop, new: &Interop) {
        self.level("mcp_profile is none", old.refuses_mcp(), new.refuses_mcp(), Narrower);
        let [before, after] = [old, new].map(|interop| interop.a2a().map_or(&[][..], |profile| &profile.endpoint_ids));
        self.set("a2a_profile endpoint_ids", before, after, Wider);
        // A profile that opens is shown by how it differs from the strictest that says nothing.
        let strict = A2aProfile::default();
        match (old.a2a(), new.a2a()) {
            (Some(old), Some(new)) => self.profile(old, new),
            (None, Some(new)) => {
                let mut opened = Changes(Vec::new());
                opened.profile(&strict, new);
                self.0.extend(opened.0.into_iter().filter(|change| change.direction == Wider));
            }
            (_, None) => {}
        }
    }

    fn profile(&mut self, old: &A2aProfile, new: &A2aProfile) {
        let key = |field: &str| format!("a2a_profile {field}");
        self.set(&key("accepted_task_types"), &old.accepted_task_types, &new.accepted_task_types, Wider);
        for (field, old, new) in [
            ("contract_versions", &old.contract_versions, &new.contract_versions),
            ("trust_tiers", &old.trust_tiers, &new.trust_tiers),
            ("allowed_peers", &old.allowed_peers, &new.allowed_peers),
        ] {
            // An empty list lets all in.
            self.set(&key(field), old, new, if old.is_empty() || new.is_empty() { Narrower } else { Wider });
        }
        let beyond = |these: &A2aProfile, those: &A2aProfile| {
            let is_new = |scope: &&String| !those.data_scopes.iter().any(|other| covers(other, scope));
            Vec::from_iter(these.data_scopes.iter().filter(is_new).cloned())
        };
        self.set(&key("data_scopes"), beyond(old, new), beyond(new, old), Wider);
        self.set(&key("redaction fields"), &old.redaction.fields, &new.redaction.fields, Narrower);
        let patterns =
            [old, new].map(|profile| Vec::from_iter(profile.redaction.patterns.iter().map(|each| &each.text)));
        self.set(&key("redaction patterns"), &patterns[0], &patterns[1], Narrower);
        self.level(&key("authentication"), old.authentication, new.authentication, Wider);
        self.level(&key("public_card"), old.public_card, new.public_card, Wider);
        self.level(&key("require_correlation_id"), old.require_correlation_id, new.require_correlation_id, Narrower);
        self.level(&key("require_lineage"), old.require_lineage, new.require_lineage, Narrower);
        self.level(&key("effect_approval"), old.approval(), new.approval(), Narrower);
        self.level(&key("peer_answers_questions"), old.peer_answers_questions, new.peer_answers_questions, Wider);
        self.level(&key("rerun_on_retry"), old.rerun_on_retry, new.rerun_on_retry, Wider);
        self.cap(&key("timeout_ms"), old.timeout_ms, new.timeout_ms);
    }
}
