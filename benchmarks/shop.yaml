# What is served beside the generated catalogue. The client `agent` is generated too, since it is granted all of it.
apiVersion: capgate/v1
kind: Guardrails
callerAttributes:
  customer_id: {type: integer}
---
apiVersion: capgate/v1
kind: Object
name: shop/order
table: orders
key: [id]
tenant: {column: tenant_id}
stamps: {updatedBy: updated_by}
fields:
  id: {type: integer, readOnly: true}
  customer_id: {type: integer, readOnly: true}
  status: {type: string, enum: [open, closed]}
  total: {type: decimal, precision: 10, scale: 2, readOnly: true}
  note: {type: string, maxLength: 200}
---
apiVersion: capgate/v1
kind: Object
name: shop/line
table: lines
key: [id]
tenant: {column: tenant_id}
fields:
  id: {type: integer, readOnly: true}
  order_id: {type: integer, readOnly: true}
  price: {type: decimal, precision: 10, scale: 2, readOnly: true}
---
apiVersion: capgate/v1
kind: Object
name: shop/refund
table: refunds
key: [id]
tenant: {column: tenant_id}
fields:
  id: {type: integer, readOnly: true}
  order_id: {type: integer}
  amount: {type: decimal, precision: 10, scale: 2}
---
apiVersion: capgate/v1
kind: Capability
code: shop.order.find
version: 1.0.0
title: Find orders
description: List orders, by a range of IDs.
object: shop/order
behavior: READ_ONLY
risk: LOW
permission: shop.use
allowedFields: [id]
match: {id: range}
returns: [id, customer_id, status, total, note]
---
apiVersion: capgate/v1
kind: Capability
code: shop.line.find
version: 1.0.0
title: Find lines
description: List the lines of orders.
object: shop/line
behavior: READ_ONLY
risk: LOW
permission: shop.use
allowedFields: [order_id]
returns: [id, order_id, price]
---
apiVersion: capgate/v1
kind: Capability
code: shop.order.set_note
version: 1.0.0
title: Set a note
description: Set the note of an open order.
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: shop.use
allowedFields: [note]
requiredFields: all
require:
  - that: record.status == 'open'
    message: Only an open order can be changed.
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [id, note]
---
apiVersion: capgate/v1
kind: Capability
code: shop.order.refund
version: 1.0.0
title: Refund an order
description: Pay back part of what an order's lines cost.
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: shop.use
parameters:
  amount: {type: decimal, precision: 10, scale: 2, minimum: 0.01}
allowedFields: [amount]
requiredFields: all
let:
  lines:
    all: shop/line
    where: {order_id: record.id}
  earlier:
    all: shop/refund
    where: {order_id: record.id}
require:
  - that: args.amount <= lines.map(l, l.price).sum() - earlier.map(r, r.amount).sum()
    message: That is more than is left to refund.
steps:
  - type: CREATE_RECORD
    object: shop/refund
    copy: [amount]
    compute: {order_id: record.id}
    returns: [id, amount]
returns: [id, status]
---
apiVersion: capgate/v1
kind: Role
name: clerk
permissions: [shop.use]
---
apiVersion: capgate/v1
kind: Role
name: customer
permissions: [shop.use]
---
apiVersion: capgate/v1
kind: User
name: customer
tenant: acme
roles: [customer]
attributes: {customer_id: 7}
---
apiVersion: capgate/v1
kind: RowPolicy
name: own-orders
objects: [shop/order]
when: "'customer' in caller.roles"
that: record.customer_id == caller.attributes.customer_id
---
apiVersion: capgate/v1
kind: RowPolicy
name: own-lines
objects: [shop/line]
through:
  object: shop/order
  match: {order_id: id}
