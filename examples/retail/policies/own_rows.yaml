# A caller's name is a user_id. These hold for every read and write, whatever the capability.
apiVersion: capgate/v1
kind: RowPolicy
name: own-rows
objects: [retail/user, retail/payment_method, retail/order]
that: record.user_id == caller.user
---
apiVersion: capgate/v1
kind: RowPolicy
name: parts-of-own-orders
objects: [retail/order_item, retail/payment]
through:
  object: retail/order
  match: {order_id: order_id}
