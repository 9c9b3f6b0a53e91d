apiVersion: capgate/v1
kind: Capability
code: shop.order.change_address
version: 1.0.0
title: Change an order's address
description: Correct the delivery address of an open order.
keywords: [move, shipping, 修改收货地址]
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
allowedFields: [street, city, phone]
requiredFields: [city]
require:
  - name: still-open
    that: record.status == 'open'
    message: Only an open order can be changed.
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [id, street, city]
---
apiVersion: capgate/v1
kind: Capability
code: shop.order.refund
version: 1.0.0
title: Refund part of an order
description: Refund an amount to one of the customer's payment methods.
keywords: [money back, 退款]
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.refund
parameters:
  amount: {type: decimal, precision: 10, scale: 2, minimum: 0.01}
  method_id: {type: integer, description: From shop.payment_method.find.}
  reason: {type: string, maxLength: 200}
allowedFields: [amount, method_id, reason]
requiredFields: [amount, method_id]
let:
  method:
    one: shop/payment_method
    where:
      id: args.method_id
      customer_id: record.customer_id
  earlier:
    all: shop/refund
    where:
      order_id: record.id
  left: record.total - earlier.map(r, r.amount).sum()
require:
  - name: own-method
    that: method != null
    message: That payment method is not this customer's.
  - name: within-total
    that: args.amount <= left
    message: That is more than is left to refund.
summary: "'Refund ' + string(args.amount) + ' to ' + method.label"
steps:
  - type: CREATE_RECORD
    object: shop/refund
    copy: [amount, reason]
    compute:
      order_id: record.id
      method_id: method.id
    returns: [id, amount]
  - type: UPDATE_FIELD
    when: method.kind == 'gift_card'
    target: method
    add:
      balance: args.amount
    show: [balance]
returns: [id, status]
