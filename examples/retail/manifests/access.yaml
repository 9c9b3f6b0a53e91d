apiVersion: capgate/v1
kind: Role
name: customer
permissions: [catalog.read, profile.read, profile.edit, order.read, order.edit, order.return]
---
apiVersion: capgate/v1
kind: Client
name: retail-agent
tenants: [retail]
grants:
  - {capability: retail.user.get, version: 1.0.0}
  - {capability: retail.payment_method.find, version: 1.0.0}
  - {capability: retail.order.find, version: 1.0.0}
  - {capability: retail.order_item.find, version: 1.0.0}
  - {capability: retail.payment.find, version: 1.0.0}
  - {capability: retail.product.find, version: 1.0.0}
  - {capability: retail.variant.find, version: 1.0.0}
  - capability: retail.user.change_address
    version: 1.0.0
    allowedFields: [address1, address2, city, state, country, zip]
  - capability: retail.order.change_address
    version: 1.0.0
    allowedFields: [address1, address2, city, state, country, zip]
  - capability: retail.order.change_payment
    version: 1.0.0
    allowedFields: [payment_method_id]
  - capability: retail.order.cancel
    version: 1.0.0
    allowedFields: [reason]
  - capability: retail.order.change_items
    version: 1.0.0
    allowedFields: [item_ids, new_item_ids, payment_method_id]
  - capability: retail.order.return_items
    version: 1.0.0
    allowedFields: [item_ids, payment_method_id]
  - capability: retail.order.exchange_items
    version: 1.0.0
    allowedFields: [item_ids, new_item_ids, payment_method_id]
