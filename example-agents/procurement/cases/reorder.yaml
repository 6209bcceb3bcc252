- name: a delivery that comes after the stock runs out is replaced
  input: { delivery: d-1 }
  stubs:
    - { call: erp/get-delivery, with: { id: d-1 }, reply: { part: bearing, days_away: 9, days_of_stock: 4 } }
    - { call: scout, with: { role: recommender, input: { part: bearing } }, reply: { result: { supplier: supplier-b } } }
    - { call: buyer, with: { input: { supplier: supplier-b } }, reply: { result: { order: PO-1 } } }
  expect:
    result: { order: { order: PO-1 } }

- name: one that comes in time is left alone
  input: { delivery: d-3 }
  stubs:
    - { call: erp/get-delivery, error: { code: http_503, message: busy } }
    - { call: erp/get-delivery, reply: { days_away: 2, days_of_stock: 4 } }
  expect:
    result: { offer: null, order: null }
    never: [{ call: scout }, { call: buyer }]
