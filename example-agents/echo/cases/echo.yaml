# remit test example-agents/echo --config example-agents/echo/remit.toml
- name: the pack allows each effect
  input: { reads: 1, effects: 2 }
  expect:
    result: { reads: 1, effects: 2 }
    calls:
      - { call: echo/read }
      - { call: echo/effect, policy: allow, rule: echo-effects, status: ok }
      - { call: echo/effect, policy: allow, rule: echo-effects, status: ok }
    at_most: { calls: 3 }

- name: a reply that comes back changed stops it before any effect
  input: { reads: 1, effects: 1 }
  stubs:
    - { call: echo/read, reply: something else }
  expect:
    outcome: blocked
    reason: internal_error
    never: [{ call: echo/effect }]
