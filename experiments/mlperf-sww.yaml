# MLPerf Tiny's streaming wake word: one-dimensional convolutions.
# First: dse models fetch mlperf-sww
model: zoo:mlperf-sww
board: nucleo-l4r5zi
search: {trials: 20}
