# Rebuild this library, on these weights or on retrained ones:
#     dse compile MODEL --config config.yaml -o DIR
# Per-layer keys are the model file's operator indices. A knob that you delete is chosen afresh.
format: 1
name: model
figures:
  timing: predicted
  cycles: 218
  sram_bytes: 336
  flash_bytes: 628
limits: {}
n_patches: 1
split_index: 0
inplace: true
kernels:
  0: portable
streams: none
opt_level: O2
input:
  delivery: whole
  type: int8
prune: true
predicted:
  sram_bytes: 336
  flash_bytes: 628
  cycles: 218
model:
  name: one
  sha256: bb9181ebb8f6909360a2cf80717a004046b512f9386ff84b43990e1fd018b33e
  architecture:
  - FULLY_CONNECTED 1x4 to 1x2
