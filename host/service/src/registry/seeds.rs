//! The agents that a project, or the instance, starts with. Once published they are like any other.

use anyhow::Result;
use remit_definition::Catalog;

use super::{DefinitionText, Draft, Source};
use crate::access::Member;

const OF_PROJECT: &[&str] = &[
    include_str!("seeds/triage.agent.md"),
    include_str!("seeds/planner.agent.md"),
    include_str!("seeds/reviewer.agent.md"),
    include_str!("seeds/conversation.agent.md"),
];
const OF_INSTANCE: &[&str] = &[include_str!("seeds/monitor.agent.md")];

impl Member {
    pub(crate) async fn seeds(&self) -> Result<Vec<Draft>> {
        let mut drafts = Vec::new();
        for text in if self.is_instance_scope() { OF_INSTANCE } else { OF_PROJECT } {
            let text = DefinitionText { name: "seed.agent.md".into(), text: text.to_string(), ..Default::default() };
            // They are built alike on every instance, whatever its default tools.
            drafts.push(self.draft(Source::Text(text), Catalog::default()).await?);
        }
        Ok(drafts)
    }
}
