# Visual wake words with MCUNet: is there a person in this 80x80 picture?
# The weights are stand-ins until `dse models fetch mcunet-vww1`; -u model=PATH tunes your own.
model: zoo:mcunet-vww1
board: nucleo-l4r5zi
objectives: [latency, sram]
limits: {sram: 256k}
search: {trials: 40, seed: 0, sampler: guided}

# Every knob is searched. To pin or narrow some:
# space:
#   n_patches: [1, 2, 3, 4]
#   inplace: [true, false]
#   opt_level: [O2, Os]
