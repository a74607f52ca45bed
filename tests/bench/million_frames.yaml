# About a million frames for check_capture.sh: mixed traffic on 16 connections, with a little loss.
payload: move
connections:
  - {name: q, from: a, to: b, mtu: 1024, count: 16}
faults:
  - loss: {rate: 0.01%}
steps:
  - write: {conn: q, size: 4KiB, count: 4350}
  - send: {conn: q, size: 64, count: 13900}
  - read: {conn: q, size: 2KiB, count: 4350}
