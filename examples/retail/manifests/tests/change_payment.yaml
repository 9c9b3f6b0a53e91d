apiVersion: capgate/v1
kind: Test
name: change-payment
caller: {user: ann, client: retail-agent, roles: [customer]}
capability: retail.order.change_payment
defaults:
  retail/order: {user_id: ann}
  retail/payment_method: {user_id: ann}
  retail/payment: {line: 0, transaction_type: payment}
rows:
  retail/order:
    - {order_id: by-card, status: pending}
    - {order_id: by-gift, status: pending}
    - {order_id: dear, status: pending}
    - {order_id: unpaid, status: pending}
    - {order_id: delivered, status: delivered}
  retail/payment_method:
    - {payment_method_id: card, source: credit_card}
    - {payment_method_id: gift, source: gift_card, balance: 50}
    - {payment_method_id: bobs, user_id: bob}
  retail/payment:
    - {order_id: by-card, amount: 30, payment_method_id: card}
    - {order_id: by-gift, amount: 30, payment_method_id: gift}
    - {order_id: dear, amount: 50.01, payment_method_id: card}
cases:
  - name: a gift card is charged at once
    recordId: by-card
    arguments: {payment_method_id: gift}
    expect: SUCCESS
    then:
      retail/payment:
        - {order_id: by-card, line: 1, transaction_type: payment, amount: 30, payment_method_id: gift}
        - {order_id: by-card, line: 2, transaction_type: refund, amount: 30, payment_method_id: card}
      retail/payment_method: [{payment_method_id: gift, balance: 20}]
  - name: a gift card is refunded at once
    recordId: by-gift
    arguments: {payment_method_id: card}
    expect: SUCCESS
    then:
      retail/payment_method: [{payment_method_id: gift, balance: 80}]
  - name: the order is pending
    recordId: delivered
    arguments: {payment_method_id: gift}
    expect: PRECONDITION_FAILED
    rule: pending
  - name: the method is the customer's own
    recordId: by-card
    arguments: {payment_method_id: bobs}
    expect: PRECONDITION_FAILED
    rule: own-method
  - name: there is one payment to move
    recordId: unpaid
    arguments: {payment_method_id: gift}
    expect: PRECONDITION_FAILED
    rule: paid-once
  - name: the method is another one
    recordId: by-card
    arguments: {payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: other-method
  - name: a gift card covers the amount
    recordId: dear
    arguments: {payment_method_id: gift}
    expect: PRECONDITION_FAILED
    rule: gift-card-covers
