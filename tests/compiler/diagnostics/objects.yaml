apiVersion: capgate/v1
kind: Object
name: shop/a
table: a
key: [id]
tenant: {column: t, fixed: acme}
history: [pin, nmae]
fields:
  id: {type: integer, nullable: true}
  name: {type: string, column: ID}
  pin: {type: string, sensitive: true}
---
apiVersion: capgate/v1
kind: Object
name: shop/b
table: capgate_audit
key: [id]
tenant: {fixed: acme}
stamps: {updatedBy: id}
fields:
  id: {type: string}
---
apiVersion: capgate/v1
kind: Object
name: shop/c d
table: c d
key: [id]
fields:
  id: {type: json}
---
apiVersion: capgate/v1
kind: Object
name: shop/mirror
table: ORDERS
key: [id]
tenant: {fixed: acme}
fields:
  id: {type: integer}
  tel: {type: string, column: Phone}
