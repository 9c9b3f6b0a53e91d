apiVersion: capgate/v1
kind: Policy
name: refund-limits
capabilities: [shop.order.refund]
require:
  - name: large-refund
    when: args.amount > 200
    that: "'supervisor' in caller.roles"
    message: Refunds above 200 need a supervisor.
---
apiVersion: capgate/v1
kind: RowPolicy
name: own-orders
objects: [shop/order]
when: "'customer' in caller.roles"
that: record.customer_id == caller.attributes.customer_id
