apiVersion: capgate/v1
kind: Capability
code: retail.order.exchange_items
version: 1.0.0
title: Exchange delivered items
description: >
  Ask to exchange items of a delivered order for other variants of the same products. This works once for an order, so
  name every item in one call. Nothing is charged yet.
keywords: [swap, replace]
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
  old: lines.pick(l, l.item_id, args.item_ids)
  new: args.new_item_ids.map(id, on_offer.find(v, v.item_id == id))
  difference: new.map(v, v.price).sum() - old.map(l, l.price).sum()
require:
  - name: delivered
    that: record.status == 'delivered'
    message: Only the items of a delivered order can be exchanged.
  - name: in-order
    that: size(old) == size(args.item_ids)
    message: The order does not have all of those items.
  - name: available
    that: new.all(v, v != null)
    message: A new item does not exist or is not available.
  - name: same-products
    that: new.map(v, v.product_id) == old.map(l, l.product_id)
    message: Give one new item for each old one, of the same product.
  - name: own-method
    that: method != null
    message: That is not one of the customer's payment methods.
  - name: gift-card-covers
    when: method.source == 'gift_card'
    that: has(method.balance) && method.balance >= difference
    message: The gift card's balance does not cover the price difference.
summary: "'Exchange %d of the items, at a price difference of %s'.format([size(old), difference])"
steps:
  - type: UPDATE_FIELD
    set: {status: exchange requested}
    compute:
      exchange_items: args.item_ids.sort()
      exchange_new_items: args.new_item_ids.sort()
      exchange_payment_method_id: args.payment_method_id
      exchange_price_difference: difference
returns: [status, exchange_items, exchange_new_items, exchange_payment_method_id, exchange_price_difference]
