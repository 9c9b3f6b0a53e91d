apiVersion: capgate/v1
kind: Guardrails
stepTypes:
  UPDATE_FIELD: {objects: [shop/order, shop/payment_method], maxRows: 10}
  CREATE_RECORD: {objects: [shop/refund], maxRows: 10}
callerAttributes:
  customer_id: {type: integer}
