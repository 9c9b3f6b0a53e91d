apiVersion: capgate/v1
kind: RowPolicy
name: p
objects: [*order]
