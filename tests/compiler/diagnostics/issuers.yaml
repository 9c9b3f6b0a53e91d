apiVersion: capgate/v1
kind: Role
name: support
---
apiVersion: capgate/v1
kind: Issuer
name: staff
url: http://id.example.com
audience: []
tenant: {fixed: acme}
---
apiVersion: capgate/v1
kind: Issuer
name: our partners
url: http://127.0.0.1.example.com
audience: hub
claims:
  roles: realm_access.roles
  scope: scp
  org: {claim: org}
  attributes: {region: region}
tenant: {fixed: acme, claim: tid}
userWhen: has(claim.sid)
roleMap: {Desk: suport}
scopePrefix: 'a"b'
---
apiVersion: capgate/v1
kind: Issuer
name: guests
url: https://id.example.com/.well-known/openid-configuration
audience: ""
tenant: {}
userWhen: true
roleMap: {Desk: [support]}
---
apiVersion: capgate/v1
kind: Issuer
name: others
url: https://ann@id.example.com
audience: hub
tenant: {clam: tid}
userWhen: size(claims)
