# remit test example-agents/invoice-match --config example-agents/invoice-match/remit.toml
- name: only what was ordered and has come is paid
  files:
    invoices.csv: |
      invoice,order,supplier,quantity,unit_price
      A-1,PO-1,Acme,6,12.20
      A-2,PO-1,Acme,6,12.00
      A-3,PO-1,Acme,1,12.50
      B-1,PO-1,Bolt,1,12.00
      C-1,PO-9,Cog,1,1.00
  stubs:
    - { call: erp/get-order, with: { id: PO-1 }, reply: { supplier: ACME, unit_cents: 1200, received: 10 } }
    - { call: erp/get-order, with: { id: PO-9 }, error: { code: http_404, message: not found } }
  expect:
    result:
      pay: [A-1]
      hold:
        - { invoice: A-2, why: only 4 have come and are not yet billed }
        - { invoice: A-3, why: "the order's price is 12.00" }
        - { invoice: B-1, why: the order went to ACME }
        - { invoice: C-1, why: there is no such order }

- name: nothing is paid while the ERP is down
  files:
    invoices.csv: "invoice,order,supplier,quantity,unit_price\r\nA-1,PO-1,Acme,6,12.20\r\n"
  stubs:
    - { call: erp/get-order, error: { code: http_503, message: come back later } }
  expect: { outcome: blocked, reason: internal_error }

- name: a bad row is named by its line
  files:
    invoices.csv: "invoice,order,supplier,quantity,unit_price\nA-1,PO-1,Acme,6,twelve\n"
  expect:
    outcome: blocked
    reason: input_invalid
    message: { $contains: "invoices.csv:2" }
    never: [{ call: erp }]
