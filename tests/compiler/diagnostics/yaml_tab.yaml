apiVersion: capgate/v1
kind: Role
name: r
permissions:
	- a
