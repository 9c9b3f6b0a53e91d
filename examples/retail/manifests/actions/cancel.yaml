apiVersion: capgate/v1
kind: Capability
code: retail.order.cancel
version: 1.0.0
title: Cancel an order
description: Cancel a pending order, and refund each payment method what it is still owed.
object: retail/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
parameters:
  reason: {type: string, enum: [no longer needed, ordered by mistake]}
allowedFields: [reason]
requiredFields: all
let:
  payments:
    all: retail/payment
    where: {order_id: record.order_id}
  methods: # In key order, as every `all` is.
    all: retail/payment_method
    where:
      payment_method_id: payments.map(p, p.payment_method_id)
  owed: |
    methods.map(m, {
      'method': m,
      'amount': payments.filter(p, p.payment_method_id == m.payment_method_id)
                        .map(p, p.transaction_type == 'payment' ? p.amount : -p.amount).sum()
    })
  refunds: owed.filter(o, o.amount > 0)
require:
  - name: pending
    that: record.status == 'pending'
    message: Only a pending order whose items were not changed can be cancelled.
summary: "'Cancel, and refund %s'.format([refunds.map(r, r.amount).sum()])"
steps:
  - type: UPDATE_FIELD
    set: {status: cancelled}
    compute: {cancel_reason: args.reason}
  - type: CREATE_RECORD
    object: retail/payment
    forEach: refunds
    set: {transaction_type: refund}
    compute:
      order_id: record.order_id
      line: size(payments) + index
      amount: item.amount
      payment_method_id: item.method.payment_method_id
    returns: [transaction_type, amount, payment_method_id]
  - type: UPDATE_FIELD
    forEach: refunds
    when: item.method.source == 'gift_card'
    target: item.method
    add: {balance: item.amount}
    show: [balance]
returns: [status, cancel_reason]
