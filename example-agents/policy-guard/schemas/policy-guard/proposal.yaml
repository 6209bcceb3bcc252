type: object
required: [agent, action]
properties:
  agent: { type: string, description: Who proposes the action. }
  action: { type: string, description: The import that it calls. }
  arguments: { description: "The call's arguments, of which `amount_cents` and `counterparty` are judged." }
