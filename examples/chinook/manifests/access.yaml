apiVersion: capgate/v1
kind: Client
name: support-agent
tenants: [chinook]
grants:
  - {capability: chinook.customer.find, version: 1.0.0}
  - {capability: chinook.invoice.find, version: 1.0.0}
  - {capability: chinook.invoice_line.find, version: 1.0.0}
  - {capability: chinook.track.find, version: 1.0.0}
  - {capability: chinook.playlist.find, version: 1.0.0}
  - capability: chinook.customer.change_address
    version: 1.0.0
    allowedFields: [address, city, state, country, postal_code]
  - capability: chinook.customer.invoice
    version: 1.0.0
    allowedFields: [lines]
  - capability: chinook.playlist.add_track
    version: 1.0.0
    allowedFields: [track_id]
---
apiVersion: capgate/v1
kind: Role
name: support-rep
permissions: [catalog.read, customer.read, customer.edit, invoice.read, invoice.create, playlist.edit]
---
# The three sales support agents of Chinook's Employee table.
apiVersion: capgate/v1
kind: User
name: jane
tenant: chinook
roles: [support-rep]
attributes: {employee_id: 3}
---
apiVersion: capgate/v1
kind: User
name: margaret
tenant: chinook
roles: [support-rep]
attributes: {employee_id: 4}
---
apiVersion: capgate/v1
kind: User
name: steve
tenant: chinook
roles: [support-rep]
attributes: {employee_id: 5}
