# MLPerf Tiny's keyword spotting: DS-CNN on a 49x10 spectrogram.
# First: dse models fetch mlperf-kws
model: zoo:mlperf-kws
board: nucleo-l4r5zi
search: {trials: 30}
