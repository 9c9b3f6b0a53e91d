apiVersion: capgate/v1
kind: Rol
name: boss
---
apiVersion: capgate/v1
name: nameless
---
apiVersion: capgate/v1
kind: User
name: ann
tenant: acme
roles: [boss, suport]
tenant: other
---
apiVersion: capgate/v1
kind: Role
name: support
---
apiVersion: capgate/v1
kind: Role
name: support
permissions: order.read
---
apiVersion: capgate/v1
kind: User
name: " bob"
orgs: [[north]]
---
apiVersion: capgate/v1
kind: Client
name: c
tenants: []
toolNames: doted
callsPerMinute: 0
---
apiVersion: capgate/v2
kind: Role
name: later
---
kind: Role
name: bare
---
- a list
