name: Remit
description: Checks and tests a repository's AI agents, and fails a pull request that widens their authority.

inputs:
  version:
    description: The release to install, such as 0.1.0.
    required: true
  sha256:
    description: The digest that its archive must have. Without one, the release's own checksum file is trusted.
    default: ""
  repository:
    description: The repository, as OWNER/NAME, that has the release. By default it is this action's own.
    default: ""
  path:
    description: The folder whose agents are checked and tested.
    default: .
  config:
    description: The remit.toml with the tools and policy packs.
    default: ""
  require-cases:
    description: Whether an agent with no case fails.
    default: "false"
  base:
    description: The git ref to compare with. By default it is a pull request's base; with none there is no diff.
    default: ${{ github.event.pull_request.base.sha }}
  allow-wider:
    description: Whether wider authority is only reported, as it may be once a reviewer has agreed to it.
    default: "false"

outputs:
  junit:
    description: The path of the test results, as JUnit XML.
    value: ${{ steps.review.outputs.junit }}
  diff:
    description: The path of the diff, as Markdown.
    value: ${{ steps.review.outputs.diff }}

runs:
  using: composite
  steps:
    - name: Install remit
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/install.sh"'
      env:
        RELEASE: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        REPOSITORY: ${{ inputs.repository || github.action_repository }}
    - name: Diff, check and test
      id: review
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/review.sh"'
      env:
        AGENTS: ${{ inputs.path }}
        CONFIG: ${{ inputs.config }}
        REQUIRE_CASES: ${{ inputs.require-cases }}
        BASE: ${{ inputs.base }}
        ALLOW_WIDER: ${{ inputs.allow-wider }}
