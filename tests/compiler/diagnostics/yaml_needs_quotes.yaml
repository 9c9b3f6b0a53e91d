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
  - that: ! has(args.note)
  - that: !has(args.note)
  - that: record.city == #W123
  - that: #W123
  - that: [true]
steps:
  - type: UPDATE_FIELD
    compute: {total: round(record.total, 2)}
