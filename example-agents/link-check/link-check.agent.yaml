description: Finds the links between Markdown files that lead to no file or no heading.
version: 1.0.0
code: javascript
wasi: true
files: { workspace: read }
contracts:
  accepted_inputs_schema: { type: object, properties: { folder: { type: string } }, additionalProperties: false }
