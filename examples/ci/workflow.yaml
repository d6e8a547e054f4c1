# Save as .github/workflows/setonce.yaml. It expects setonce's source as a submodule or a copy
# in .github/setonce.
name: setonce
on: pull_request

permissions:
  contents: read
  pull-requests: write # only for the comment

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the merge base must be there
          submodules: true
          persist-credentials: false
      - uses: ./.github/setonce
        with:
          comment: true # a fork gets only the annotations and the job summary
          args: |
            --diff
