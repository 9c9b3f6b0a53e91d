apiVersion: capgate/v1
kind: Capability
code: chinook.customer.find
version: 1.0.0
title: Find your customers
description: The customers that you look after, by name or country.
object: chinook/customer
behavior: READ_ONLY
risk: LOW
permission: customer.read
allowedFields: [first_name, last_name, country]
match: {first_name: contains, last_name: contains}
orderBy: [last_name]
returns: [id, first_name, last_name, company, address, city, state, country, postal_code]
---
apiVersion: capgate/v1
kind: Capability
code: chinook.invoice.find
version: 1.0.0
title: Find invoices
description: Your customers' invoices, newest first.
object: chinook/invoice
behavior: READ_ONLY
risk: LOW
permission: invoice.read
allowedFields: [customer_id, date, total]
match: {date: range, total: range}
orderBy: [-date]
returns: [id, customer_id, date, total]
---
apiVersion: capgate/v1
kind: Capability
code: chinook.invoice_line.find
version: 1.0.0
title: List an invoice's lines
description: The tracks on an invoice, with their prices.
object: chinook/invoice_line
behavior: READ_ONLY
risk: LOW
permission: invoice.read
allowedFields: [invoice_id]
returns: [id, invoice_id, track_id, unit_price, quantity]
---
apiVersion: capgate/v1
kind: Capability
code: chinook.track.find
version: 1.0.0
title: Find tracks
description: Songs in the catalogue, by name or composer.
object: chinook/track
behavior: READ_ONLY
risk: LOW
permission: catalog.read
allowedFields: [name, composer]
match: {name: contains, composer: contains}
returns: [id, name, composer, unit_price]
---
apiVersion: capgate/v1
kind: Capability
code: chinook.playlist.find
version: 1.0.0
title: Find playlists
description: The store's playlists, by name.
object: chinook/playlist
behavior: READ_ONLY
risk: LOW
permission: catalog.read
allowedFields: [name]
match: {name: contains}
returns: [id, name]
