apiVersion: capgate/v1
kind: Test
name: customers
caller: {user: jane, client: support-agent} # Employee 3.
now: 2030-01-31T12:00:00Z
rows:
  chinook/customer:
    - {id: 1, support_rep_id: 3, city: Oslo}
    - {id: 2, support_rep_id: 4, city: Lyon}
  chinook/invoice:
    - {id: 10, customer_id: 1}
    - {id: 20, customer_id: 2}
  chinook/invoice_line:
    - {id: 100, invoice_id: 10}
    - {id: 200, invoice_id: 20}
  chinook/track:
    - {id: 1, name: First, unit_price: 0.99}
    - {id: 2, name: Second, unit_price: 1.99}
cases:
  - name: a rep moves their own customer
    capability: chinook.customer.change_address
    recordId: 1
    arguments: {city: Bergen}
    expect: SUCCESS
    result: {city: Bergen}
  - name: another rep's customer is out of reach
    capability: chinook.customer.change_address
    recordId: 2
    arguments: {city: Bergen}
    expect: RECORD_NOT_FOUND
    rule: own-customers
  - name: invoice lines follow their invoice's customer
    capability: chinook.invoice_line.find
    expect: SUCCESS
    items: [{id: 100}]
  - name: an invoice takes its prices from the catalogue
    capability: chinook.customer.invoice
    recordId: 1
    arguments:
      lines: [{track_id: 1, quantity: 2}, {track_id: 2, quantity: 1}]
    expect: SUCCESS
    then:
      chinook/invoice: [{id: 21, customer_id: 1, city: Oslo, total: 3.97, date: 2030-01-31T12:00:00Z}]
      chinook/invoice_line:
        - {invoice_id: 21, track_id: 1, quantity: 2, unit_price: 0.99}
        - {invoice_id: 21, track_id: 2, quantity: 1, unit_price: 1.99}
  - name: an unknown track is not billed
    capability: chinook.customer.invoice
    recordId: 1
    arguments:
      lines: [{track_id: 9, quantity: 1}]
    expect: PRECONDITION_FAILED
    rule: known-tracks
