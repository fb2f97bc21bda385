# Rebuild this library, on these weights or on retrained ones:
#     dse compile MODEL --config config.yaml -o DIR
# Per-layer keys are the model file's operator indices. A knob that you delete is chosen afresh.
format: 1
name: counter
figures:
  timing: predicted
  cycles: 400
  sram_bytes: 376
  flash_bytes: 1725
  latency_ms: 0.002
  board: camera
  clock_hz: 200000000
  rough: true
  assumes: 2 flash wait states, the 16 KiB instruction cache on, the 16 KiB data cache on
limits:
  sram: 518144
  flash: 2080768
n_patches: 1
split_index: 0
inplace: true
kernels:
  7: portable
  8: unrolled
  13: unrolled
  -1: portable
streams: none
opt_level: O2
input:
  delivery: whole
  type: int8
  period: 0.02s
prune: true
target:
  instruction_set: dsp
  pipeline: m7
  flash_line_bytes: 32
  code_miss_cycles: 12
  constant_miss_cycles: 8
  prefetch: false
  code_cache_bytes: 16384
  data_cache_bytes: 16384
  arena_miss_cycles: 4
  coupled_bytes: 0
predicted:
  sram_bytes: 376
  flash_bytes: 1725
  cycles: 400
interface:
  inputs:
  - {name: input_0, shape: [1, 6], dtype: int8, scale: 0.015625, zero_point: 22}
  outputs:
  - {name: sub_13, shape: [1, 6], dtype: int8, scale: 3.921568804798881e-06, zero_point: -128}
  - {name: read_variable_4, shape: [1, 6], dtype: int8, scale: 0.015625, zero_point: 22}
model:
  name: model
  sha256: 0199f2519bf5bf5c5f85df9f0028f7c8683272d50fa134226ef18ee09c8ce948
  architecture:
  - CALL_ONCE to
  - VAR_HANDLE to scalar
  - READ_VARIABLE scalar to 1x6
  - VAR_HANDLE to scalar
  - READ_VARIABLE scalar to 1x6
  - VAR_HANDLE to scalar
  - READ_VARIABLE scalar to 1x6
  - MUL 1x6 to 1x6
  - ADD 1x6 1x6 to 1x6
  - ASSIGN_VARIABLE scalar 1x6 to
  - ASSIGN_VARIABLE scalar 1x6 to
  - ASSIGN_VARIABLE scalar 1x6 to
  - READ_VARIABLE scalar to 1x6
  - SUB 1x6 1x6 to 1x6
