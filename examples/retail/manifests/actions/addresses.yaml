apiVersion: capgate/v1
kind: Capability
code: retail.user.change_address
version: 1.0.0
title: Change the customer's default address
description: Replace the address in the customer's profile. Orders that are already placed keep theirs.
object: retail/user
behavior: ACTION
risk: MEDIUM
permission: profile.edit
allowedFields: [address1, address2, city, state, country, zip]
requiredFields: all
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [address1, address2, city, state, country, zip]
---
apiVersion: capgate/v1
kind: Capability
code: retail.order.change_address
version: 1.0.0
title: Change an order's delivery address
description: Replace the shipping address of an order that is still pending.
object: retail/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
allowedFields: [address1, address2, city, state, country, zip]
requiredFields: all
require:
  - name: pending
    that: record.status.startsWith('pending')
    message: Only a pending order can be sent elsewhere.
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [address1, address2, city, state, country, zip]
