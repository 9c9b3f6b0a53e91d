# A rep reaches only their own customers, those customers' invoices, and those invoices' lines.
apiVersion: capgate/v1
kind: RowPolicy
name: own-customers
objects: [chinook/customer]
that: record.support_rep_id == caller.attributes.employee_id
---
apiVersion: capgate/v1
kind: RowPolicy
name: own-invoices
objects: [chinook/invoice]
through:
  object: chinook/customer
  match: {customer_id: id}
---
apiVersion: capgate/v1
kind: RowPolicy
name: own-invoice-lines
objects: [chinook/invoice_line]
through:
  object: chinook/invoice
  match: {invoice_id: id}
