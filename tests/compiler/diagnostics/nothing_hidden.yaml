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
kind: Role
nmae: r
---
apiVersion: capgate/v1
kind: Role
description: It has no name either.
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
allowedFields: [city]
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
returns: [price]
---
apiVersion: capgate/v1
kind: Capability
code: shop.b
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
require:
  - that: record.price > 0 && r
steps:
  - type: UPDATE_FIELD
---
apiVersion: capgate/v1
kind: Client
name: c
tenants: [a]
grants:
  - {capability: r, version: 1.0.0}
