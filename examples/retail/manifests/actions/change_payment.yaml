apiVersion: capgate/v1
kind: Capability
code: retail.order.change_payment
version: 1.0.0
title: Pay for an order another way
description: Charge a pending order to another of the customer's payment methods, and refund the first.
object: retail/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
parameters:
  payment_method_id: {type: string, description: The new payment method.}
allowedFields: [payment_method_id]
requiredFields: all
let:
  payments:
    all: retail/payment
    where: {order_id: record.order_id}
  paid: payments[0]
  old_method:
    one: retail/payment_method
    where: {payment_method_id: paid.payment_method_id}
  new_method:
    one: retail/payment_method
    where: {payment_method_id: args.payment_method_id, user_id: record.user_id}
require:
  - name: pending
    that: record.status.startsWith('pending')
    message: Only a pending order can be paid another way.
  - name: own-method
    that: new_method != null
    message: That is not one of the customer's payment methods.
  - name: paid-once
    that: size(payments) == 1 && paid.transaction_type == 'payment'
    message: The order must have exactly one payment so far.
  - name: other-method
    that: args.payment_method_id != paid.payment_method_id
    message: The order is already paid with that method.
  - name: gift-card-covers
    when: new_method.source == 'gift_card'
    that: has(new_method.balance) && new_method.balance >= paid.amount
    message: The gift card's balance does not cover the order.
summary: "'Move %s from %s to %s'.format([paid.amount, paid.payment_method_id, args.payment_method_id])"
steps:
  - type: CREATE_RECORD
    object: retail/payment
    copy: [payment_method_id]
    set: {transaction_type: payment}
    compute: {order_id: record.order_id, line: paid.line + 1, amount: paid.amount}
    returns: [transaction_type, amount, payment_method_id]
  - type: CREATE_RECORD
    object: retail/payment
    set: {transaction_type: refund}
    compute:
      order_id: record.order_id
      line: paid.line + 2
      amount: paid.amount
      payment_method_id: paid.payment_method_id
    returns: [transaction_type, amount, payment_method_id]
  - type: UPDATE_FIELD
    when: new_method.source == 'gift_card'
    target: new_method
    add: {balance: -paid.amount}
    show: [balance]
  - type: UPDATE_FIELD
    when: old_method.source == 'gift_card'
    target: old_method
    add: {balance: paid.amount}
    show: [balance]
returns: [status]
