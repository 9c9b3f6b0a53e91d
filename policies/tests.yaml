# Run these with `capgate test --coverage`. Each case starts from the rows of its document.
apiVersion: capgate/v1
kind: Test
name: change-address
caller: {user: alice, client: support-agent}
capability: shop.order.change_address
rows:
  shop/order:
    - {id: 1, customer_id: 7, status: open, city: Oslo}
    - {id: 2, customer_id: 7, status: shipped, city: Oslo}
    - {id: 3, customer_id: 8, status: open, city: Oslo}
    - {id: 4, $org: south, status: open}
    - {id: 5, $tenant: globex, $org: north, status: open}
cases:
  - name: support can move an open order
    recordId: 1
    arguments: {city: Bergen}
    expect: SUCCESS
    then:
      shop/order: [{id: 1, city: Bergen}, {id: 3, city: Oslo}]
  - name: a shipped order stays where it is
    recordId: 2
    arguments: {city: Bergen}
    expect: PRECONDITION_FAILED
    rule: still-open
  - name: the grant leaves out the phone number
    recordId: 1
    arguments: {city: Bergen, phone: "555 0100"}
    expect: INVALID_ARGUMENT
    field: phone
  - name: another organisation's order is out of reach
    recordId: 4
    arguments: {city: Bergen}
    expect: RECORD_NOT_FOUND
    rule: org
  - name: another tenant's order is out of reach
    recordId: 5
    arguments: {city: Bergen}
    expect: RECORD_NOT_FOUND
  - name: a customer cannot move someone else's order
    caller: &carol {user: carol, client: support-agent}
    recordId: 3
    arguments: {city: Bergen}
    expect: RECORD_NOT_FOUND
    rule: own-orders
  - name: a customer finds only their own orders
    caller: *carol
    capability: shop.order.find
    expect: SUCCESS
    items: [{id: 2}, {id: 1}]
---
apiVersion: capgate/v1
kind: Test
name: refund
caller: {user: alice, client: support-agent}
capability: shop.order.refund
rows:
  shop/order:
    - {id: 1, customer_id: 7, total: 480}
  shop/payment_method:
    - {id: 1, customer_id: 7, kind: card, label: Visa}
    - {id: 2, customer_id: 7, kind: gift_card, label: Gift card, balance: 10}
    - {id: 3, customer_id: 8, kind: card, label: Mastercard}
cases:
  - name: a refund to a gift card tops it up
    recordId: 1
    arguments: {amount: 19.90, method_id: 2}
    expect: SUCCESS
    then:
      shop/refund: [{order_id: 1, method_id: 2, amount: 19.90}]
      shop/payment_method: [{id: 2, balance: 29.90}]
  - name: a large refund needs a supervisor
    recordId: 1
    arguments: {amount: 200.01, method_id: 1}
    expect: POLICY_DENIED
    rule: refund-limits/large-refund
  - name: a supervisor can make a large refund
    caller: {user: sam, client: support-agent, org: north}
    recordId: 1
    arguments: {amount: 480, method_id: 1}
    expect: SUCCESS
    then:
      shop/payment_method: [{id: 1, balance: 0}]
  - name: earlier refunds count against the total
    rows:
      shop/refund: [{order_id: 1, method_id: 1, amount: 400}]
    recordId: 1
    arguments: {amount: 80.01, method_id: 1}
    expect: PRECONDITION_FAILED
    rule: within-total
  - name: the money goes to the order's own customer
    recordId: 1
    arguments: {amount: 5, method_id: 3}
    expect: PRECONDITION_FAILED
    rule: own-method
  - name: a customer cannot refund
    caller: {user: carol, client: support-agent}
    recordId: 1
    arguments: {amount: 5, method_id: 1}
    expect: FORBIDDEN
    rule: permission
