# No read filters by customer: policies/own_rows.yaml does that for all of them.
apiVersion: capgate/v1
kind: Capability
code: retail.user.get
version: 1.0.0
title: Get the customer's profile
description: The customer's user ID, name, email and default address.
object: retail/user
behavior: READ_ONLY
risk: LOW
permission: profile.read
returns: [user_id, first_name, last_name, email, address1, address2, city, state, country, zip]
---
apiVersion: capgate/v1
kind: Capability
code: retail.payment_method.find
version: 1.0.0
title: List the customer's payment methods
description: Credit cards, PayPal accounts, and gift cards with their balances.
object: retail/payment_method
behavior: READ_ONLY
risk: LOW
permission: profile.read
allowedFields: [source]
returns: [payment_method_id, source, balance]
---
apiVersion: capgate/v1
kind: Capability
code: retail.order.find
version: 1.0.0
title: Find the customer's orders
description: Orders with their status and address, and any cancellation, return or exchange.
object: retail/order
behavior: READ_ONLY
risk: LOW
permission: order.read
allowedFields: [status]
returns:
  [order_id, status, address1, address2, city, state, country, zip, cancel_reason, return_items,
   return_payment_method_id, exchange_items, exchange_new_items, exchange_payment_method_id, exchange_price_difference]
---
apiVersion: capgate/v1
kind: Capability
code: retail.order_item.find
version: 1.0.0
title: List ordered items
description: The lines of one order, or the orders that hold a product or an item.
object: retail/order_item
behavior: READ_ONLY
risk: LOW
permission: order.read
allowedFields: [order_id, product_id, item_id]
returns: [order_id, line, product_id, item_id, price, options]
---
apiVersion: capgate/v1
kind: Capability
code: retail.payment.find
version: 1.0.0
title: List payments and refunds
description: The payment history of the customer's orders.
object: retail/payment
behavior: READ_ONLY
risk: LOW
permission: order.read
allowedFields: [order_id]
returns: [order_id, line, transaction_type, amount, payment_method_id]
---
apiVersion: capgate/v1
kind: Capability
code: retail.product.find
version: 1.0.0
title: Find products
description: The kinds of product in the catalogue, by name.
object: retail/product
behavior: READ_ONLY
risk: LOW
permission: catalog.read
allowedFields: [name]
match: {name: contains}
orderBy: [name]
returns: [product_id, name]
---
apiVersion: capgate/v1
kind: Capability
code: retail.variant.find
version: 1.0.0
title: List a product's variants
description: The items that a product comes as, with their options, price and availability, cheapest first.
object: retail/variant
behavior: READ_ONLY
risk: LOW
permission: catalog.read
allowedFields: [product_id, available, price]
match: {price: range}
orderBy: [price]
returns: [item_id, product_id, options, available, price]
