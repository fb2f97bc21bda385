# MLPerf Tiny's visual wake words: MobileNet on a 96x96 picture.
# First: dse models fetch mlperf-vww
model: zoo:mlperf-vww
board: nucleo-l4r5zi
search: {trials: 40}
