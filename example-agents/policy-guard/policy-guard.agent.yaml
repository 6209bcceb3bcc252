description: Judges a proposed action against spending rules, and answers allow, block or escalate.
version: 1.0.0
code: rust
authority: { decision_scope: approve, can_approve: true, risk_tier: critical }
contracts:
  accepted_inputs_schema: schema://policy-guard/proposal
  context_requirements_schema: schema://policy-guard/rules
  output_schema: schema://policy-guard/verdict
  emitted_events: [policy.allowed, policy.blocked, policy.escalated]
runtime_policy: { latency_budget_ms: 800, fuel_budget: 100000000, call_budget: 4, fallback_policy: block }
