apiVersion: capgate/v1
kind: Object
name: chinook/customer
table: Customer
key: [id]
tenant: {fixed: chinook}
history: [address, city, state, country, postal_code]
fields:
  id: {type: integer, column: CustomerId, readOnly: true}
  first_name: {type: string, column: FirstName, readOnly: true}
  last_name: {type: string, column: LastName, readOnly: true}
  company: {type: string, column: Company, nullable: true, readOnly: true}
  address: {type: string, column: Address, maxLength: 70, nullable: true}
  city: {type: string, column: City, maxLength: 40, nullable: true}
  state: {type: string, column: State, maxLength: 40, nullable: true}
  country: {type: string, column: Country, maxLength: 40, nullable: true}
  postal_code: {type: string, column: PostalCode, maxLength: 10, nullable: true}
  support_rep_id: {type: integer, column: SupportRepId, nullable: true, readOnly: true}
---
apiVersion: capgate/v1
kind: Object
name: chinook/invoice
table: Invoice
key: [id]
tenant: {fixed: chinook}
fields:
  id: {type: integer, column: InvoiceId, readOnly: true}
  customer_id: {type: integer, column: CustomerId}
  date: {type: timestamp, column: InvoiceDate}
  address: {type: string, column: BillingAddress, maxLength: 70, nullable: true}
  city: {type: string, column: BillingCity, maxLength: 40, nullable: true}
  state: {type: string, column: BillingState, maxLength: 40, nullable: true}
  country: {type: string, column: BillingCountry, maxLength: 40, nullable: true}
  postal_code: {type: string, column: BillingPostalCode, maxLength: 10, nullable: true}
  total: {type: decimal, column: Total, precision: 10, scale: 2, minimum: 0}
---
apiVersion: capgate/v1
kind: Object
name: chinook/invoice_line
table: InvoiceLine
key: [id]
tenant: {fixed: chinook}
fields:
  id: {type: integer, column: InvoiceLineId, readOnly: true}
  invoice_id: {type: integer, column: InvoiceId}
  track_id: {type: integer, column: TrackId}
  unit_price: {type: decimal, column: UnitPrice, precision: 10, scale: 2}
  quantity: {type: integer, column: Quantity, minimum: 1}
---
apiVersion: capgate/v1
kind: Object
name: chinook/track
table: Track
key: [id]
tenant: {fixed: chinook}
fields:
  id: {type: integer, column: TrackId, readOnly: true}
  name: {type: string, column: Name, readOnly: true}
  composer: {type: string, column: Composer, nullable: true, readOnly: true}
  unit_price: {type: decimal, column: UnitPrice, precision: 10, scale: 2, readOnly: true}
---
apiVersion: capgate/v1
kind: Object
name: chinook/playlist
table: Playlist
key: [id]
tenant: {fixed: chinook}
fields:
  id: {type: integer, column: PlaylistId, readOnly: true}
  name: {type: string, column: Name, nullable: true, readOnly: true}
---
apiVersion: capgate/v1
kind: Object
name: chinook/playlist_track
table: PlaylistTrack
key: [playlist_id, track_id]
tenant: {fixed: chinook}
fields:
  playlist_id: {type: integer, column: PlaylistId}
  track_id: {type: integer, column: TrackId}
