apiVersion: capgate/v1
kind: Capability
code: retail.order.change_items
version: 1.0.0
title: Change items in a pending order
description: >
  Swap items for other variants of the same products, and settle the price difference. This works once for an order,
  which can then no longer be cancelled, so name every item in one call.
keywords: [modify, size, colour, options]
object: retail/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
parameters:
  item_ids:
    type: array
    items: {type: string}
    minItems: 1
    maxItems: 100
    description: The items to give up. Repeat an ID to name a second line with that item.
  new_item_ids:
    type: array
    items: {type: string}
    minItems: 1
    maxItems: 100
    description: What each becomes, in the same order.
  payment_method_id: {type: string, description: Pays or receives the price difference.}
allowedFields: [item_ids, new_item_ids, payment_method_id]
requiredFields: all
let:
  lines:
    all: retail/order_item
    where: {order_id: record.order_id}
  on_offer:
    all: retail/variant
    where: {item_id: args.new_item_ids, available: true}
  method:
    one: retail/payment_method
    where: {payment_method_id: args.payment_method_id, user_id: record.user_id}
  payments:
    all: retail/payment
    where: {order_id: record.order_id}
  old: lines.pick(l, l.item_id, args.item_ids)
  new: args.new_item_ids.map(id, on_offer.find(v, v.item_id == id))
  difference: new.map(v, v.price).sum() - old.map(l, l.price).sum()
require:
  - name: pending
    that: record.status == 'pending'
    message: Items can be changed once, while the order is pending.
  - name: in-order
    that: size(old) == size(args.item_ids)
    message: The order does not have all of those items.
  - name: available
    that: new.all(v, v != null)
    message: A new item does not exist or is not available.
  - name: same-products
    that: new.map(v, v.product_id) == old.map(l, l.product_id)
    message: Give one new item for each old one, of the same product.
  - name: different
    that: lists.range(size(old)).all(i, new[i].item_id != old[i].item_id)
    message: Each new item must differ from the one that it replaces.
  - name: own-method
    that: method != null
    message: That is not one of the customer's payment methods.
  - name: gift-card-covers
    when: method.source == 'gift_card'
    that: has(method.balance) && method.balance >= difference
    message: The gift card's balance does not cover the price difference.
summary: |
  'Swap %d of the items, and %s %s'.format([size(old), difference > 0 ? 'charge' : 'refund', math.abs(difference)])
steps:
  - type: UPDATE_FIELD
    set: {status: pending (item modified)}
  - type: UPDATE_FIELD
    forEach: old
    target: item
    compute:
      item_id: new[index].item_id
      price: new[index].price
      options: new[index].options
    show: [options, price]
  - type: CREATE_RECORD
    object: retail/payment
    copy: [payment_method_id]
    compute:
      order_id: record.order_id
      line: size(payments)
      transaction_type: "difference > 0 ? 'payment' : 'refund'"
      amount: math.abs(difference)
    returns: [transaction_type, amount, payment_method_id]
  - type: UPDATE_FIELD
    when: method.source == 'gift_card'
    target: method
    add: {balance: -difference}
    show: [balance]
returns: [status]
