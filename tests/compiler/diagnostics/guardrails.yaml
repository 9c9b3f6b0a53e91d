apiVersion: capgate/v1
kind: Guardrails
stepTypes:
  UPDATE_FIELD: {objects: [shop/ordr, "crm/*"]}
  DELETE_RECORD: {}
riskLevels:
  MEDIUM: {confirmation: NONE, confirmWithin: 2d}
  HIGH: {behaviors: [ACTION]}
---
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
  - {type: UPDATE_FIELD, set: {status: shipped}}
---
apiVersion: capgate/v1
kind: Guardrails
