# Whatever a capability says, the catalogue is never written, and payments are only ever added.
apiVersion: capgate/v1
kind: Guardrails
stepTypes:
  UPDATE_FIELD: {objects: [retail/user, retail/payment_method, retail/order, retail/order_item]}
  CREATE_RECORD: {objects: [retail/payment]}
