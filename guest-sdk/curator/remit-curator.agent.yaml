description: Decides which of a run's proposals become memory.
version: 1.0.0
code: rust
tool_permissions: [{ tool_id: memory-propose }]
# Its runs only repeat what was proposed, so the first pruning erases their payloads.
memory_profile: { promotion_authority: commit, retention_class: ephemeral }
runtime_policy: { call_budget: 100000, max_tool_hops: 100000, fuel_budget: 100000000000, journal_budget_mb: 1024 }
