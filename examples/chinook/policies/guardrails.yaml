apiVersion: capgate/v1
kind: Guardrails
stepTypes:
  UPDATE_FIELD: {objects: [chinook/customer]}
  CREATE_RECORD: {objects: [chinook/invoice, chinook/invoice_line, chinook/playlist_track]}
callerAttributes:
  employee_id: {type: integer}
