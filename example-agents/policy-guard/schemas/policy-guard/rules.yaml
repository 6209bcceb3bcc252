type: object
required: [rules]
properties:
  rules:
    type: array
    items:
      type: object
      required: [id, action, agents]
      properties:
        id: { type: string }
        action: { type: string }
        agents: { type: array, items: { type: string }, description: Who may take the action. }
        counterparties: { type: array, items: { type: string }, description: Any other is escalated. }
        escalate_above_cents: { type: integer, minimum: 0 }
        block_above_cents: { type: integer, minimum: 0 }
      additionalProperties: false
