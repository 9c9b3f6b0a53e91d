apiVersion: capgate/v1
kind: Object
name: shop/item
table: item
key: [id]
tenant: {fixed: acme}
fields:
  id: {type: integer, maxLength: 3}
  a: {type: strng}
  b: {type: object, properties: {x: {type: string, oneOf: [a], pattern: x}}, required: [y]}
  c: {type: array}
  d: {type: integer, enum: [1, 1.5, 1]}
  d2: {type: integer, minimum: 5, maximum: 2}
  e: {type: decimal, scale: 2, minimum: 0.001}
  f: {type: timestamp, zone: Europe/Olso}
  g: {type: string, enum: [], nullable: maybe}
  h: string
