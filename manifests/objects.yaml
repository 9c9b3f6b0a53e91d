# The tables that agents may reach. A column that is not listed does not exist for them.
apiVersion: capgate/v1
kind: Object
name: shop/order
table: orders
key: [id]
tenant: {column: tenant_id}
org: {column: org_id}
stamps: {updatedBy: updated_by, updatedAt: updated_at}
history: [status, city]
fields:
  id: {type: integer, readOnly: true}
  customer_id: {type: integer, readOnly: true}
  status: {type: string, enum: [open, shipped, cancelled]}
  total: {type: decimal, precision: 10, scale: 2, readOnly: true}
  street: {type: string, minLength: 1, maxLength: 80}
  city: {type: string, minLength: 1, maxLength: 40}
  phone: {type: string, maxLength: 24, nullable: true, sensitive: true}
---
apiVersion: capgate/v1
kind: Object
name: shop/payment_method
table: payment_methods
key: [id]
tenant: {column: tenant_id}
stamps: {updatedBy: updated_by}
history: [balance]
fields:
  id: {type: integer, readOnly: true}
  customer_id: {type: integer, readOnly: true}
  kind: {type: string, enum: [card, gift_card], readOnly: true}
  label: {type: string, readOnly: true}
  balance: {type: decimal, precision: 10, scale: 2, minimum: 0}
---
apiVersion: capgate/v1
kind: Object
name: shop/refund
table: refunds
key: [id]
tenant: {column: tenant_id}
stamps: {createdBy: created_by, createdAt: created_at}
fields:
  id: {type: integer, readOnly: true}
  order_id: {type: integer}
  method_id: {type: integer}
  amount: {type: decimal, precision: 10, scale: 2, minimum: 0.01}
  reason: {type: string, maxLength: 200, nullable: true}
