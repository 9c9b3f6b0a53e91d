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
  city: {type: string}
  spare: {type: string}
allowedFields: [city, note]
requiredFields: [total]
orderBy: [id]
steps:
  - {type: UPDATE_FIELD, copy: [city]}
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
allowedFields: [total, phone, extra]
match: {total: contains, city: range}
orderBy: [-phone, -totl]
returns: [id, id, phone]
---
apiVersion: capgate/v1
kind: Capability
code: shop.c
version: 1.0.0
title: T
description: D
object: shop/ordr
behavior: ACTION
risk: MEDIUM
permission: order.edit
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
---
apiVersion: capgate/v1
kind: Capability
code: other.a
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
