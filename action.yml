name: SkillOpt gate
description: Runs the Claude Code skills that a pull request touches, and fails on a confirmed regression.

inputs:
  anthropic-api-key:
    description: An Anthropic API key, from a secret.
  claude-code-oauth-token:
    description: Or a subscription's token from `claude setup-token`, from a secret.
  env:
    description: Further variables for the gate's step alone, such as another provider's. One NAME=VALUE on each line.
  base:
    description: The ref to compare with. By default, the base of the pull request or of the merge queue's group.
  paths:
    description: Only the skills in these folders, one on each line.
  config:
    description: The config file, if it is not skillopt.yaml.
  settings:
    description: Overrides of the config, one KEY=VALUE on each line.
  cases:
    description: Only the tasks whose names match these globs, one on each line.
  skip-broken:
    description: Whether to leave out the tasks that cannot run.
    default: "false"
  comment:
    description: "Whether to keep the summary in one comment on the pull request. It needs `pull-requests: write`."
    default: "false"
  name:
    description: Names the artifact, the cache and the comment. Give each use in a workflow its own.
    default: skillopt

outputs:
  exit-code:
    description: "0: no confirmed regression. 1: a confirmed regression. 2: bad input. 3: not everything ran."
    value: ${{ steps.summary.outputs.exit-code }}
  results:
    description: The folder with summary.md, junit.xml and report.html.
    value: ${{ steps.prepare.outputs.results }}

runs:
  using: composite
  steps:
    - name: Check the event and the inputs
      id: prepare
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/gate.sh" prepare
      env:
        GATE_BASE: ${{ inputs.base || github.event.merge_group.base_sha }}
        GATE_PATHS: ${{ inputs.paths }}
        GATE_CONFIG: ${{ inputs.config }}
        GATE_SETTINGS: ${{ inputs.settings }}
        GATE_CASES: ${{ inputs.cases }}
        GATE_SKIP_BROKEN: ${{ inputs.skip-broken }}
        GATE_COMMENT: ${{ inputs.comment }}
        GATE_NAME: ${{ inputs.name }}
        HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}

    - name: Install uv
      id: uv
      uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        version: 0.12.4 # that release of setup-uv holds its checksum
        working-directory: ${{ github.action_path }} # in the work tree, it would read the change's uv.toml
        enable-cache: false
        add-problem-matchers: false
      env:
        UV_NO_MODIFY_PATH: "1" # trials get their programs from PATH

    - name: Install SkillOpt
      id: install
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/gate.sh" install
      env:
        GATE_UV: ${{ steps.uv.outputs.uv-path }}

    - name: Find what has to run
      id: plan
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/gate.sh" plan
      env:
        GATE_TRUSTED: ${{ steps.prepare.outputs.trusted }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}

    - name: Set up the sandbox
      id: sandbox
      if: steps.plan.outputs.trials == 'true'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/sandbox.sh"

    - name: Restore the store
      if: steps.plan.outputs.trials == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.store }}
        key: ${{ inputs.name }}/store/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}/store/

    - name: Run the gate
      id: gate
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/gate.sh" run
      env:
        GATE_API_KEY: ${{ steps.plan.outputs.trials == 'true' && inputs.anthropic-api-key || '' }}
        GATE_OAUTH_TOKEN: ${{ steps.plan.outputs.trials == 'true' && inputs.claude-code-oauth-token || '' }}
        GATE_ENV: ${{ steps.plan.outputs.trials == 'true' && inputs.env || '' }}

    # A cache entry cannot be changed, so each attempt saves its own, and the next one restores the newest.
    - name: Save the store
      if: always() && steps.gate.outputs.started == 'true' && steps.plan.outputs.trials == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.store }}
        key: ${{ inputs.name }}/store/${{ github.run_id }}-${{ github.run_attempt }}

    - name: Write the summary
      id: summary
      if: always()
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/gate.sh" summary

    - name: Upload the report
      if: always() && steps.prepare.outputs.results != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.prepare.outputs.results }}
        overwrite: true
        retention-days: 14

    # The token of a fork's or Dependabot's run cannot comment, and a cancelled run may have a successor that will.
    - name: Comment
      if: >-
        !cancelled() && inputs.comment == 'true' && github.event_name == 'pull_request'
        && steps.prepare.outputs.trusted == 'true'
      shell: bash
      run: exec python3 -I "$GITHUB_ACTION_PATH/action/comment.py"
      env:
        GATE_TOKEN: ${{ github.token }}
        GATE_NAME: ${{ inputs.name }}
        GATE_RESULTS: ${{ steps.prepare.outputs.results }}
        GATE_TOUCHED: ${{ steps.plan.outputs.touched }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
