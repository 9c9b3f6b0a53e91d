apiVersion: capgate/v1
kind: Capability
code: retail.order.return_items
version: 1.0.0
title: Return delivered items
description: >
  Ask to return items of a delivered order for a refund. This works once for an order, so name every item in one call.
keywords: [send back, money back]
object: retail/order
behavior: ACTION
risk: MEDIUM
permission: order.return
parameters:
  item_ids:
    type: array
    items: {type: string}
    minItems: 1
    maxItems: 100
    description: The items to return. Repeat an ID to name a second line with that item.
  payment_method_id: {type: string, description: "Receives the refund: the original method, or a gift card."}
allowedFields: [item_ids, payment_method_id]
requiredFields: all
let:
  lines:
    all: retail/order_item
    where: {order_id: record.order_id}
  payments:
    all: retail/payment
    where: {order_id: record.order_id}
  method:
    one: retail/payment_method
    where: {payment_method_id: args.payment_method_id, user_id: record.user_id}
  returned: lines.pick(l, l.item_id, args.item_ids)
require:
  - name: delivered
    that: record.status == 'delivered'
    message: Only the items of a delivered order can be returned.
  - name: in-order
    that: size(returned) == size(args.item_ids)
    message: The order does not have all of those items.
  - name: own-method
    that: method != null
    message: That is not one of the customer's payment methods.
  - name: original-or-gift-card
    that: method.source == 'gift_card' || method.payment_method_id == payments[0].payment_method_id
    message: A refund goes to the original payment method or to a gift card.
summary: "'Return %d of the items, worth %s'.format([size(returned), returned.map(l, l.price).sum()])"
steps:
  - type: UPDATE_FIELD
    set: {status: return requested}
    compute:
      return_items: args.item_ids.sort()
      return_payment_method_id: args.payment_method_id
returns: [status, return_items, return_payment_method_id]
