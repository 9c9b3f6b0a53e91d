apiVersion: capgate/v1
kind: Capability
code: shop.a
version: 1.0.0
title: T
description: D
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
let:
  now: 1
  both: {one: shop/order, all: shop/order, where: {id: record.id}}
steps:
  - type: UPDATE_FIELD
    name: first
    copy: [city, nothing]
    set: {id: 1, number: 2, status: closed, total: 1.005}
    add: {note: 1}
  - type: UPDATE_FIELD
    set: {status: open}
  - type: CREATE_RECORD
  - type: UPDATE_FIELD
    forEach: record.city
    target: record.id
    compute: {city: item}
  - {type: CREATE_RECORD, name: many, forEach: "[1, 2]", compute: {id: item}, show: [city]}
  - {type: CREATE_RECORD, link: {id: many, total: mny}}
