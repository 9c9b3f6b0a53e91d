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
steps:
  - {type: CREATE_RECORD, set: {city: Oslo}}
---
apiVersion: capgate/v1
kind: Policy
name: p
capabilities: [shop.a, "crm.*"]
require:
  - that: record.total < 5 && args.amount < 5
---
apiVersion: capgate/v1
kind: RowPolicy
name: empty
objects: [shop/order]
---
apiVersion: capgate/v1
kind: RowPolicy
name: loop
objects: [shop/order]
through: {object: shop/order, match: {id: city}}
