- id: agenthome-lease
  name: agenthome lease
  description: Refuses a commit that changes a path outside agent-lease.json.
  entry: agenthome lease check --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
