apiVersion: capgate/v1
kind: Capability
code: chinook.customer.change_address
version: 1.0.0
title: Change a customer's address
description: Correct where a customer lives. Invoices that exist keep their billing address.
keywords: [move]
object: chinook/customer
behavior: ACTION
risk: MEDIUM
permission: customer.edit
allowedFields: [address, city, state, country, postal_code]
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [address, city, state, country, postal_code]
---
apiVersion: capgate/v1
kind: Capability
code: chinook.customer.invoice
version: 1.0.0
title: Invoice a customer
description: Create an invoice with a line for each track, at today's prices and to the customer's address.
keywords: [bill, sell, order]
object: chinook/customer
behavior: ACTION
risk: MEDIUM
permission: invoice.create
parameters:
  lines:
    type: array
    minItems: 1
    maxItems: 50
    items:
      type: object
      properties:
        track_id: {type: integer}
        quantity: {type: integer, minimum: 1, maximum: 100}
      required: [track_id, quantity]
allowedFields: [lines]
requiredFields: all
let:
  tracks:
    all: chinook/track
    where:
      id: args.lines.map(l, l.track_id) # A list means "any of".
  lines: "args.lines.map(l, {'track': tracks.find(t, t.id == l.track_id), 'quantity': l.quantity})"
  total: lines.map(l, l.track.unit_price * l.quantity).sum()
require:
  - name: known-tracks
    that: lines.all(l, l.track != null)
    message: One of those tracks does not exist.
summary: "'Bill %s %s %s for %s'.format([record.first_name, record.last_name, total, lines.map(l, l.track.name).join(', ')])"
steps:
  - type: CREATE_RECORD
    object: chinook/invoice
    name: invoice
    compute:
      customer_id: record.id
      date: now
      address: record.address
      city: record.city
      state: record.state
      country: record.country
      postal_code: record.postal_code
      total: total
    returns: [id, date, total]
  - type: CREATE_RECORD
    object: chinook/invoice_line
    forEach: lines
    link: {invoice_id: invoice} # The key that the database gives the invoice above.
    compute:
      track_id: item.track.id
      unit_price: item.track.unit_price
      quantity: item.quantity
    returns: [track_id, unit_price, quantity]
---
apiVersion: capgate/v1
kind: Capability
code: chinook.playlist.add_track
version: 1.0.0
title: Add a track to a playlist
description: Put one track on a playlist that does not have it yet.
keywords: [song]
object: chinook/playlist
behavior: ACTION
risk: MEDIUM
permission: playlist.edit
parameters:
  track_id: {type: integer}
allowedFields: [track_id]
requiredFields: all
let:
  track:
    one: chinook/track
    where: {id: args.track_id}
  entry:
    one: chinook/playlist_track
    where: {playlist_id: record.id, track_id: args.track_id}
require:
  - name: known-track
    that: track != null
    message: That track does not exist.
  - name: not-listed
    that: entry == null
    message: That track is already on the playlist.
summary: "'Add %s to %s'.format([track.name, has(record.name) ? record.name : 'the playlist'])"
steps:
  - type: CREATE_RECORD
    object: chinook/playlist_track
    compute: {playlist_id: record.id, track_id: track.id}
    returns: [playlist_id, track_id]
returns: [id, name]
