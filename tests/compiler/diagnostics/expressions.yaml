apiVersion: capgate/v1
kind: Capability
code: shop.a
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
allowedFields: [note]
require:
  - that: record.stauts == 'open'
  - that: "!has(record.stauts) || true"
  - that: record.status == 'opne'
  - that: record.total
  - that: args.note == 'x'
  - that: "'bos' in caller.roles || 'order.edt' in caller.permissions"
  - that: record.city.startswith('O') || status == 'open'
  - that: record.total >
  - that: record.note < 'm'
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
---
apiVersion: capgate/v1
kind: Role
name: boss
