apiVersion: capgate/v1
kind: Client
name: support-agent
tenants: [acme, globex]
grants:
  - capability: shop.order.find
    version: 1.0.0
    strategy: FOLLOW_MAJOR
  - capability: shop.payment_method.find
    version: 1.0.0
  - capability: shop.order.change_address
    version: 1.0.0
    strategy: FOLLOW_MAJOR
    allowedFields: [street, city] # Not phone: a grant can only narrow.
  - capability: shop.order.refund
    version: 1.0.0
    allowedFields: [amount, method_id, reason]
