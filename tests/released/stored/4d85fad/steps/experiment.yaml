format: 1
model: model.tflite
input:
  delivery: whole
  type: int8
  period: 0.02s
board: nucleo-l4r5zi
toolchain:
  cflags: []
objectives:
- latency
- sram
limits: {}
search:
  trials: 2
  seed: 0
  sampler: guided
  workers: 1
space:
  opt_level:
  - O2
  prune: true
