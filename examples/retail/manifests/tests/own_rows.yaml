apiVersion: capgate/v1
kind: Test
name: own-rows
caller: {user: ann, client: retail-agent, roles: [customer]}
rows:
  retail/user: [{user_id: ann}, {user_id: bob}]
  retail/order:
    - {order_id: A1, user_id: ann, status: pending}
    - {order_id: A2, user_id: ann, status: delivered}
    - {order_id: B1, user_id: bob, status: pending}
  retail/payment: [{order_id: A1, line: 0}, {order_id: B1, line: 0}]
cases:
  - name: a customer finds only their own orders
    capability: retail.order.find
    expect: SUCCESS
    items: [{order_id: A1}, {order_id: A2}]
  - name: payments follow their order
    capability: retail.payment.find
    expect: SUCCESS
    items: [{order_id: A1}]
  - name: a pending order can be sent elsewhere
    capability: retail.order.change_address
    recordId: A1
    arguments: &address {address1: 1 Main Street, address2: '', city: Austin, state: TX, country: USA, zip: 73301}
    expect: SUCCESS
    result: {city: Austin}
  - name: a delivered order cannot
    capability: retail.order.change_address
    recordId: A2
    arguments: *address
    expect: PRECONDITION_FAILED
    rule: pending
  - name: another customer's address is out of reach
    capability: retail.user.change_address
    recordId: bob
    arguments: *address
    expect: RECORD_NOT_FOUND
    rule: own-rows
