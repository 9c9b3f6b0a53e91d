apiVersion: capgate/v1
kind: Object
name: shop/order
table: orders
key: [id]
tenant: {column: tenant_id}
org: {column: org_id}
stamps: {createdBy: create_by}
fields:
  id: {type: integer}
  number: {type: integer, readOnly: true}
  status: {type: string, enum: [open, shipped]}
  total: {type: decimal, scale: 2}
  city: {type: string}
  note: {type: string, nullable: true}
  extra: {type: json, nullable: true}
  phone: {type: string, sensitive: true}
  card: {type: object, sensitive: true, properties: {digits: {type: string}}, required: [digits]}
---
apiVersion: capgate/v1
kind: Capability
code: shop.order.change
version: 1.0.0
title: Change an order
description: Changes it.
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
parameters:
  amount: {type: decimal, scale: 2, minimum: 0.01}
allowedFields: [city, amount]
requiredFields: [amount]
let:
  twins: {all: shop/order, where: {city: record.city}}
require:
  - that: twins.map(t, t.total).sum() > args.amount
summary: "'Move from ' + record.city"
steps:
  - {type: UPDATE_FIELD, copy: [city], add: {total: args.amount}}
  - {type: CREATE_RECORD, when: "record.status == 'open'", set: {status: open}, compute: {city: record.city}}
returns: [id, city]
---
apiVersion: capgate/v1
kind: Client
name: agent
tenants: [acme]
grants:
  - {capability: shop.order.change, version: 1.0.0, allowedFields: [city, amount]}
---
apiVersion: capgate/v1
kind: Role
name: support
permissions: [order.edit]
---
apiVersion: capgate/v1
kind: User
name: alice
tenant: acme
orgs: [north]
roles: [support]
---
apiVersion: capgate/v1
kind: RowPolicy
name: small
objects: [shop/order]
that: record.total < 1000
