- id: setonce
  name: setonce check
  description: Report which Kubernetes updates will be rejected, or will destroy data
  language: python
  entry: setonce check
  args: [--base=HEAD, .]
  # An overlay changes with its base, and a commit that only deletes files can prune a volume.
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
