type: object
required: [agent, action]
properties:
  agent: { type: string, description: Who proposes the action. }
  action: { type: string }
  amount_cents: { type: integer, minimum: 0 }
  counterparty: { type: string }
additionalProperties: false
