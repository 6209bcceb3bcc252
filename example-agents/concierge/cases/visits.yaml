- name: a new customer's name is proposed to their profile
  input: { says: The kettle leaks, facts: { name: Ada } }
  expect:
    result: { greeting: "Welcome, Ada.", related: [] }
    calls:
      - { call: episodic/propose, with: { text: The kettle leaks } }
      - { call: profile/propose, with: { key: name, text: Ada } }

- name: a regular is welcomed back, with their earlier request
  input: { says: "Any news on my leaking kettle?" }
  stubs:
    - { call: episodic/read, times: 2, reply: [{ text: The kettle leaks }] }
    - { call: profile/read, reply: [{ key: name, text: Ada }] }
  expect:
    result: { greeting: "Welcome back, Ada.", related: [The kettle leaks] }
    never: [{ call: profile/propose }]
