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
      - id: setonce
        uses: ./.github/setonce
        with:
          paths: overlays
          deployer: flux
          args: |
            --strict
      # A pull request from a fork may not comment; it has the annotations and the job summary.
      - if: ${{ !cancelled() && steps.setonce.outputs.markdown && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          REPORT: ${{ steps.setonce.outputs.markdown }}
        run: gh pr comment "$NUMBER" --body-file "$REPORT" --edit-last --create-if-none
