description: Calls the echo tool a given number of times, for dry runs and load tests.
version: 1.0.0
code: rust
authority: { can_execute: true }
tool_permissions:
  - { tool_id: echo, operation_scope: [read], side_effect_class: none }
  - { tool_id: echo, operation_scope: [effect], side_effect_class: external-write }
runtime_policy: { call_budget: 200000, max_tool_hops: 200000 }
