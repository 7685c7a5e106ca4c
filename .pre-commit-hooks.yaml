# Both are serial: loopfix spreads the work itself, and a fix may edit several files at once.
- id: loopfix
  name: loopfix
  description: Report mistakes in TensorFlow graph loops.
  entry: loopfix --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: loopfix-apply
  name: loopfix --apply
  description: Mend mistakes in TensorFlow graph loops, and report the rest.
  entry: loopfix --force-exclude --apply
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
