name: setonce
description: Report which Kubernetes updates in a pull request will be rejected, or will destroy data
branding:
  icon: lock
  color: blue

inputs:
  paths:
    description: Manifests, overlays or charts, one per line. By default, the whole repository
    default: ""
  base:
    description: The git ref to compare with. By default, the commit that the pull request or push started from
    default: ""
  deployer:
    description: kubectl, flux, argocd, helm or helm3. By default, it is detected from the repository's files
    default: ""
  args:
    description: Extra arguments for setonce check, one per line, such as --crds=crds
    default: ""
  cache:
    description: Whether to keep downloaded charts and renders between runs
    default: "true"
  comment:
    description: "Whether to keep one comment on the pull request up to date. Needs pull-requests: write"
    default: "false"
  token:
    description: The token for the comment
    default: ${{ github.token }}

outputs:
  status:
    description: 0 if the check passes, 1 if it fails, 2 for wrong arguments or unreadable input
    value: ${{ steps.check.outputs.status }}
  sarif:
    description: The path of the report as SARIF; empty if there is no report
    value: ${{ steps.check.outputs.sarif }}
  markdown:
    description: The path of the report as Markdown; empty if there is no report
    value: ${{ steps.check.outputs.markdown }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.13"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # -I keeps a pull request's own venv.py or pip.py from being run.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/setonce"
        "$RUNNER_TEMP/setonce/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        bash "$GITHUB_ACTION_PATH/integrations/install-renderers.sh" "$RUNNER_TEMP/setonce-tools"
    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/setonce-cache/setonce
        key: setonce-newest # No cache has this key, so the newest one with the prefix is restored.
        restore-keys: setonce-
    - id: check
      shell: bash
      # Inputs go in through the environment, so that they are never read as shell code.
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_DEPLOYER: ${{ inputs.deployer }}
        INPUT_ARGS: ${{ inputs.args }}
        COMMIT_BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: bash "$GITHUB_ACTION_PATH/integrations/github/check.sh"
    - id: comment
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request && steps.check.outputs.status }}
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        REPORT: ${{ steps.check.outputs.markdown }}
        TOKEN: ${{ inputs.token }}
      run: |
        "$RUNNER_TEMP/setonce/bin/python" -I "$GITHUB_ACTION_PATH/integrations/github/comment.py"
    # Save after a failed check too, because another run is likely to follow soon.
    - id: save
      if: ${{ !cancelled() && inputs.cache == 'true' && steps.check.outputs.cache && steps.check.outputs.cache != steps.restore.outputs.cache-matched-key }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/setonce-cache/setonce
        key: ${{ steps.check.outputs.cache }}
