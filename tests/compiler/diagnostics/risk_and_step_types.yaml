apiVersion: capgate/v1
kind: Capability
code: shop.a
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: HIGH
permission: order.edit
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
---
apiVersion: capgate/v1
kind: Capability
code: shop.b
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: LOW
permission: order.edit
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
---
apiVersion: capgate/v1
kind: Capability
code: shop.c
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
allowedStepTypes: [CREATE_RECORD]
steps:
  - {type: HTTP_CALL, url: "https://example.com"}
  - type: UPDATE_FIELD
    set: {status: open}
    childSteps: [{type: SQL}]
---
apiVersion: capgate/v1
kind: Capability
code: shop.d
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
---
apiVersion: capgate/v1
kind: Capability
code: Shop.E
version: 1.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
