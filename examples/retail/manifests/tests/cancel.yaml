apiVersion: capgate/v1
kind: Test
name: cancel
caller: {user: ann, client: retail-agent, roles: [customer]}
capability: retail.order.cancel
defaults:
  retail/order: {user_id: ann}
  retail/payment_method: {user_id: ann}
rows:
  retail/order: [{order_id: A1, status: pending}, {order_id: A2, status: delivered}]
  retail/payment_method:
    - {payment_method_id: card, source: credit_card}
    - {payment_method_id: gift, source: gift_card, balance: 5}
  retail/payment:
    - {order_id: A1, line: 0, transaction_type: payment, amount: 30, payment_method_id: card}
    - {order_id: A1, line: 1, transaction_type: payment, amount: 12.50, payment_method_id: gift}
cases:
  - name: each method gets back what it paid
    recordId: A1
    arguments: {reason: no longer needed}
    expect: SUCCESS
    result: {status: cancelled}
    then:
      retail/payment:
        - {transaction_type: refund, amount: 30, payment_method_id: card}
        - {transaction_type: refund, amount: 12.50, payment_method_id: gift}
      retail/payment_method: [{payment_method_id: gift, balance: 17.50}]
  - name: a delivered order stays
    recordId: A2
    arguments: {reason: no longer needed}
    expect: PRECONDITION_FAILED
    rule: pending
