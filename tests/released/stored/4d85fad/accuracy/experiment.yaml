format: 1
model: model.tflite
evaluation:
  data:
  - ../labelled.npz
input:
  delivery: whole
  type: int8
board: nucleo-h743zi
clock: 200000000
toolchain:
  cflags: []
objectives:
- latency
- sram
- flash
- accuracy
limits:
  accuracy: 50%
search:
  trials: 5
  seed: 0
  sampler: guided
  workers: 1
space:
  opt_level:
  - O2
  prune: true
