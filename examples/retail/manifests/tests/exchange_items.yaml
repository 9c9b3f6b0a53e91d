apiVersion: capgate/v1
kind: Test
name: exchange-items
caller: {user: ann, client: retail-agent, roles: [customer]}
capability: retail.order.exchange_items
defaults:
  retail/order: {user_id: ann}
  retail/payment_method: {user_id: ann}
  retail/variant: {product_id: mug, available: true}
rows:
  retail/order: [{order_id: A1, status: delivered}, {order_id: A2, status: pending}]
  retail/order_item: [{order_id: A1, line: 0, product_id: mug, item_id: small, price: 10}]
  retail/variant:
    - {item_id: small, price: 10}
    - {item_id: large, price: 14}
    - {item_id: gilded, price: 90}
    - {item_id: sold-out, available: false}
    - {item_id: teapot, product_id: pot}
  retail/payment_method:
    - {payment_method_id: card, source: credit_card}
    - {payment_method_id: gift, source: gift_card, balance: 5}
    - {payment_method_id: bobs, user_id: bob}
cases:
  - name: the request is noted, and nothing is charged
    recordId: A1
    arguments: {item_ids: [small], new_item_ids: [gilded], payment_method_id: card}
    expect: SUCCESS
    result: {status: exchange requested, exchange_new_items: [gilded], exchange_price_difference: 80}
    then:
      retail/payment: []
  - name: a gift card keeps its balance for now
    recordId: A1
    arguments: {item_ids: [small], new_item_ids: [large], payment_method_id: gift}
    expect: SUCCESS
    then:
      retail/payment_method: [{payment_method_id: gift, balance: 5}]
  - name: the order is delivered
    recordId: A2
    arguments: {item_ids: [small], new_item_ids: [large], payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: delivered
  - name: the item is in the order
    recordId: A1
    arguments: {item_ids: [large], new_item_ids: [gilded], payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: in-order
  - name: the new item is on offer
    recordId: A1
    arguments: {item_ids: [small], new_item_ids: [sold-out], payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: available
  - name: the product stays the same
    recordId: A1
    arguments: {item_ids: [small], new_item_ids: [teapot], payment_method_id: card}
    expect: PRECONDITION_FAILED
    rule: same-products
  - name: the method is the customer's own
    recordId: A1
    arguments: {item_ids: [small], new_item_ids: [large], payment_method_id: bobs}
    expect: PRECONDITION_FAILED
    rule: own-method
  - name: a gift card covers the difference
    recordId: A1
    arguments: {item_ids: [small], new_item_ids: [gilded], payment_method_id: gift}
    expect: PRECONDITION_FAILED
    rule: gift-card-covers
