apiVersion: capgate/v1
kind: Policy
name: p
capabilities: ["*"]
require:
  - that: record.total > 5 ? true : false
