name: it orders what it is given, once
input: { part: bearing, quantity: 10, supplier: supplier-b, amount_cents: 15000 }
stubs:
  - { call: erp/place-order, with: { counterparty: supplier-b, amount_cents: 15000 }, reply: { order: PO-1 } }
expect:
  result: { order: PO-1 }
  at_most: { calls: 1 }
