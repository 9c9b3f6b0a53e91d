apiVersion: capgate/v1
kind: Object
name: retail/user
table: users
key: [user_id]
tenant: {fixed: retail}
fields:
  user_id: {type: string, readOnly: true}
  first_name: {type: string, readOnly: true}
  last_name: {type: string, readOnly: true}
  email: {type: string, readOnly: true}
  address1: {type: string, maxLength: 100}
  address2: {type: string, maxLength: 100}
  city: {type: string, maxLength: 100}
  state: {type: string, maxLength: 100}
  country: {type: string, maxLength: 100}
  zip: {type: string, maxLength: 100}
---
apiVersion: capgate/v1
kind: Object
name: retail/payment_method
table: payment_methods
key: [payment_method_id]
tenant: {fixed: retail}
history: [balance]
fields:
  payment_method_id: {type: string, readOnly: true}
  user_id: {type: string, readOnly: true}
  source: {type: string, enum: [credit_card, gift_card, paypal], readOnly: true}
  balance: {type: decimal, precision: 10, scale: 2, minimum: 0, nullable: true, description: Only gift cards have one.}
---
apiVersion: capgate/v1
kind: Object
name: retail/product
table: products
key: [product_id]
tenant: {fixed: retail}
fields:
  product_id: {type: string, readOnly: true}
  name: {type: string, readOnly: true}
---
apiVersion: capgate/v1
kind: Object
name: retail/variant
table: variants
key: [item_id]
tenant: {fixed: retail}
fields:
  item_id: {type: string, readOnly: true}
  product_id: {type: string, readOnly: true}
  options: {type: json, readOnly: true}
  available: {type: boolean, readOnly: true}
  price: {type: decimal, precision: 10, scale: 2, readOnly: true}
---
apiVersion: capgate/v1
kind: Object
name: retail/order
table: orders
key: [order_id]
tenant: {fixed: retail}
history: [status]
fields:
  order_id: {type: string, readOnly: true}
  user_id: {type: string, readOnly: true}
  status:
    type: string
    enum: [pending, pending (item modified), processed, delivered, cancelled, return requested, exchange requested]
  address1: {type: string, maxLength: 100}
  address2: {type: string, maxLength: 100}
  city: {type: string, maxLength: 100}
  state: {type: string, maxLength: 100}
  country: {type: string, maxLength: 100}
  zip: {type: string, maxLength: 100}
  cancel_reason: {type: string, maxLength: 32, nullable: true}
  return_items: {type: array, items: {type: string}, nullable: true}
  return_payment_method_id: {type: string, maxLength: 64, nullable: true}
  exchange_items: {type: array, items: {type: string}, nullable: true}
  exchange_new_items: {type: array, items: {type: string}, nullable: true}
  exchange_payment_method_id: {type: string, maxLength: 64, nullable: true}
  exchange_price_difference: {type: decimal, precision: 10, scale: 2, nullable: true}
---
apiVersion: capgate/v1
kind: Object
name: retail/order_item
table: order_items
key: [order_id, line]
tenant: {fixed: retail}
history: [item_id, price]
fields:
  order_id: {type: string, readOnly: true}
  line: {type: integer, readOnly: true}
  product_id: {type: string, readOnly: true}
  item_id: {type: string, maxLength: 16}
  price: {type: decimal, precision: 10, scale: 2}
  options: {type: json}
---
apiVersion: capgate/v1
kind: Object
name: retail/payment
table: payments
key: [order_id, line]
tenant: {fixed: retail}
fields:
  order_id: {type: string, maxLength: 16}
  line: {type: integer}
  transaction_type: {type: string, enum: [payment, refund]}
  amount: {type: decimal, precision: 10, scale: 2, minimum: 0}
  payment_method_id: {type: string, maxLength: 64}
