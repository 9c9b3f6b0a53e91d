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
allowedFields: [city, note]
requiredFields: [city]
steps:
  - {type: UPDATE_FIELD, copy: all}
---
apiVersion: capgate/v1
kind: Capability
code: shop.b
version: 1.0.0
title: T
description: D
object: shop/order
behavior: READ_ONLY
risk: LOW
permission: order.edit
returns: [id]
---
apiVersion: capgate/v1
kind: Client
name: one
tenants: [acme]
serviceUser: nobody
grants:
  - {capability: shop.a, version: 1.0.0, allowedFields: [note], allowService: true}
  - {capability: shop.a, version: 1.1.0}
  - {capability: shop.b, version: 1.0.0, returns: [city], expires: soon}
  - {capability: shop.bb, version: 1.0.0}
---
apiVersion: capgate/v1
kind: Client
name: two
clientIds: [one]
tenants: [acme]
grants:
  - {capability: shop.a, version: 1.0.0}
---
apiVersion: capgate/v1
kind: Client
name: three
tenants: [acme]
grants:
  - {capability: shop.a, version: 1.0.0, allowedFields: [citty]}
---
apiVersion: capgate/v1
kind: User
name: ann
tenant: acme
attributes: {level: 3}
