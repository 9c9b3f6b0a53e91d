apiVersion: capgate/v1
kind: Role
name: support
permissions: [order.read, order.edit, order.refund]
---
apiVersion: capgate/v1
kind: Role
name: supervisor # Policies ask for it by name.
---
apiVersion: capgate/v1
kind: Role
name: customer
permissions: [order.read, order.edit]
---
apiVersion: capgate/v1
kind: User
name: alice
tenant: acme
orgs: [north]
roles: [support]
---
apiVersion: capgate/v1
kind: User
name: sam
tenant: acme
orgs: [north, south]
roles: [support, supervisor]
---
apiVersion: capgate/v1
kind: User
name: carol
tenant: acme
orgs: [north]
roles: [customer]
attributes: {customer_id: 7}
---
apiVersion: capgate/v1
kind: User
name: gus
tenant: globex
orgs: [main]
roles: [support]
