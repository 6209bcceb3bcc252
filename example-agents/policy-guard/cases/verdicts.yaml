- name: an order within the rule is allowed
  input: { agent: buyer, action: "tool:erp/place-order", arguments: { amount_cents: 500000 } }
  context: &rules
    rules:
      - { id: purchasing, action: "tool:erp/place-order", agents: [buyer], escalate_above_cents: 500000 }
  expect:
    result: { decision: allow, rule: purchasing }
    calls: [{ call: events, with: { name: policy.allowed } }]

- name: an order that leaves out its amount goes to a person
  input: { agent: buyer, action: "tool:erp/place-order", arguments: {} }
  context: *rules
  expect:
    result: { decision: escalate }
    never: [{ call: events, with: { name: policy.allowed } }]

- name: an action that no rule covers is blocked
  input: { agent: buyer, action: "tool:erp/sell-factory" }
  context: *rules
  expect:
    result: { decision: block, rule: null }
