description: Audits a Cargo.lock for dependencies that are unverified, unpinned, denied or duplicated.
version: 1.0.0
code: rust
authority: { can_recommend: true }
files: { workspace: read }
contracts:
  accepted_inputs_schema: schema://lock-audit/input
  output_schema: schema://lock-audit/output
runtime_policy: { latency_budget_ms: 10000, fuel_budget: 5000000000, memory_budget_mb: 128, call_budget: 10 }
