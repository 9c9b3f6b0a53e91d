apiVersion: capgate/v1
kind: Capability
code: shop.order.find
version: 1.0.0
title: Find orders
description: Look up orders by customer, status, city or total, newest first.
keywords: [list, 查询订单]
object: shop/order
behavior: READ_ONLY
risk: LOW
permission: order.read
allowedFields: [customer_id, status, city, total]
match: {city: contains, total: range}
orderBy: [-id]
returns: [id, customer_id, status, total, street, city]
---
apiVersion: capgate/v1
kind: Capability
code: shop.payment_method.find
version: 1.0.0
title: List a customer's payment methods
description: The cards and gift cards that a refund can go to.
object: shop/payment_method
behavior: READ_ONLY
risk: LOW
permission: order.refund
allowedFields: [customer_id]
requiredFields: all
returns: [id, kind, label, balance]
