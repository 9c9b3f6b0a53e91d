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
require:
  - that: record.city == '北京é' && record.wrong1
  - that: 'record.city == ''it'' && record.wrong2'
  - that: "record.city == \"\u00e9\\n\"\n\t&& record.wrong3"
  - that: >-
      record.city == 'a'
      && record.wrong4
  - that: |  # record.wrong5
      record.city == 'a'

        && record.wrong5
    message: After the block.
  - that: record.city == 'a'
      && record.wrong6
  - that: &record_wrong7 record.wrong7
  - {name: 名, that: "record.city == 'a' && \
      record.wrong8"}
steps:
  - {type: UPDATE_FIELD, set: {status: shipped}}
