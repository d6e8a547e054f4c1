name: setonce
description: Say which Kubernetes updates in a pull request will be rejected, or will destroy data
branding:
  icon: lock
  color: blue

inputs:
  paths:
    description: Manifests, overlays or charts, one on each line
    default: .
  base:
    description: The git ref to compare with. By default, what the pull request or push started from
    default: ""
  deployer:
    description: kubectl, flux, argocd, helm or helm3
    default: kubectl
  args:
    description: Further arguments of setonce check, one on each line, such as --crds=crds
    default: ""

outputs:
  status:
    description: 0 if nothing blocks, 1 for findings, 2 for a wrong call or unreadable input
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
