description: Does the deed that its input names, and reports what came of it.
version: 1.0.0
code: javascript
wasi: true
authority: { can_execute: true, can_delegate: true, escalation_path: [tester] }
instructions: Be brief.
agents: [helper]
contracts: { emitted_events: [probed] }
runtime_policy: { token_budget: 100000 }
files: { working: write }
tool_permissions:
  - { tool_id: api, operation_scope: [get], side_effect_class: none }
  - { tool_id: api, operation_scope: [post], side_effect_class: external-write }
  - { tool_id: memory-recall }
  - { tool_id: memory-propose }
memory_profile:
  working_memory: write
  canonical_memory_access: write
  semantic_memory_access: write
  graph_memory_access: write
  temporal_memory_access: write
  audit_memory_access: write
  episodic_memory_access: write
  recall_scope: agent
  forget_authority: propose
  promotion_authority: commit
