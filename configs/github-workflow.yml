# Copy this to .github/workflows/skills.yml in the repository that holds your skills. docs/github.md explains it.
name: Skills

# No `paths` filter: a required check that never starts blocks the merge, and the gate finds the touched skills itself.
on: pull_request

permissions: {}

# A new push cancels the run of the last one. Its finished trials are saved for the next.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  skill-gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      # pull-requests: write # for `comment: true`
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # the gate needs the merge base
          persist-credentials: false

      # A placeholder: put in the repository that holds your copy of SkillOpt, and a full commit SHA of it.
      - uses: OWNER/skillopt@COMMIT_SHA
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          # comment: true
