- name: the cheapest offer that comes in time wins
  task: find-supplier
  input: { part: bearing, quantity: 10, unit_cents: 1200, days_of_stock: 4 }
  stubs:
    - call: erp/list-offers
      reply:
        - { supplier: slow, unit_cents: 1000, days: 8, punctuality: 1 }
        - { supplier: dear, unit_cents: 2000, days: 1, punctuality: 1 }
        - { supplier: fair, unit_cents: 1500, days: 2, punctuality: 0.9 }
  expect:
    result: { supplier: fair, amount_cents: 15000, extra_cents: 3000 }
    quality: { confidence: 0.9 }

- name: an unreliable supplier is put to a person
  task: find-supplier
  input: { part: bearing, quantity: 10, unit_cents: 1200, days_of_stock: 4 }
  stubs:
    - { call: erp/list-offers, reply: [{ supplier: erratic, unit_cents: 900, days: 1, punctuality: 0.4 }] }
  expect: { outcome: waiting }
