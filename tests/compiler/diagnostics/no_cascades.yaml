apiVersion: capgate/v1
kind: Object
name: shop/item
table: item
key: [id]
tenant: {column: t}
fields:
  id: {type: integer}
  price: {type: money}
---
apiVersion: capgate/v1
kind: Object
nmae: shop/lost
table: lost
key: [id]
tenant: {fixed: a}
fields: {id: {type: integer}}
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
parameters:
  amount: {type: cash}
allowedFields: [amount, citty]
requiredFields: [amount, city]
let:
  lost: {one: shop/lost, where: {id: record.id}}
  item_row: {one: shop/item, where: {id: record.id}}
require:
  - that: lost != null && args.amount < item_row.price
steps:
  - {type: UPDATE_FIELD, copy: [city]}
---
apiVersion: capgate/v1
kind: Client
name: c
tenants: [a]
grants:
  - {capability: shop.a, version: 1.0.0, allowedFields: [amount, city]}
---
apiVersion: capgate/v1
kind: Policy
name: p
capabilities: [shop.a]
require:
  - that: args.amount < 5
