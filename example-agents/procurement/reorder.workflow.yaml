description: Replaces a late delivery with an order from the cheapest supplier that can deliver in time.
version: 1.0.0
contracts:
  accepted_inputs_schema: { type: object, required: [delivery], properties: { delivery: { type: string } } }
steps:
  - id: delivery
    tool: erp/get-delivery
    with: { id: "{{ input.delivery }}" }
    retries: 2
  - id: offer
    if: steps.delivery.days_away > steps.delivery.days_of_stock
    agent: scout
    role: recommender
    action: recommend
    with: "{{ steps.delivery }}"
  - id: order
    if: steps.offer
    agent: buyer
    role: executor
    action: place-order
    with: "{{ steps.offer }}"
output: { offer: "{{ steps.offer }}", order: "{{ steps.order }}" }
