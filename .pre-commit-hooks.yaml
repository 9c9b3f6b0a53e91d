# For a project in a subfolder, give each hook an `entry` such as `capgate -C path/to/project lint`.
- id: capgate-lint
  name: capgate lint
  description: Compile the manifests and policies, and show every error and warning.
  entry: capgate lint
  language: python
  pass_filenames: false
  always_run: true # A commit that only deletes a file passes no file to its hooks.
- id: capgate-test
  name: capgate test
  description: Run the project's Test documents.
  entry: capgate test
  language: python
  pass_filenames: false
  always_run: true
- id: capgate-diff
  name: capgate diff
  description: Show what the commit does to access, and refuse a changed or missing lock entry.
  entry: capgate diff
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
