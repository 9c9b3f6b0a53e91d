apiVersion: capgate/v1
kind: Test
name: return-items
caller: {user: ann, client: retail-agent, roles: [customer]}
capability: retail.order.return_items
defaults:
  retail/order: {user_id: ann}
  retail/payment_method: {user_id: ann}
rows:
  retail/order: [{order_id: A1, status: delivered}, {order_id: A2, status: pending}]
  retail/order_item: [{order_id: A1, line: 0, item_id: small, price: 10}]
  retail/payment: [{order_id: A1, line: 0, amount: 10, payment_method_id: card}]
  retail/payment_method:
    - {payment_method_id: card, source: credit_card}
    - {payment_method_id: wallet, source: paypal}
    - {payment_method_id: bobs, user_id: bob}
cases:
  - name: the refund goes to the original method
    recordId: A1
    arguments: {item_ids: [small], payment_method_id: card}
    expect: SUCCESS
    result: {status: return requested, return_items: [small], return_payment_method_id: card}
  - name: the order is delivered
    recordId: A2
    arguments: {item_ids: [small], payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: delivered
  - name: a line is returned once
    recordId: A1
    arguments: {item_ids: [small, small], payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: in-order
  - name: the method is the customer's own
    recordId: A1
    arguments: {item_ids: [small], payment_method_id: bobs}
    expect: PRECONDITION_FAILED
    rule: own-method
  - name: no other method but a gift card will do
    recordId: A1
    arguments: {item_ids: [small], payment_method_id: wallet}
    expect: PRECONDITION_FAILED
    rule: original-or-gift-card
