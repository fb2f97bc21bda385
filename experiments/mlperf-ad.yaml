# MLPerf Tiny's anomaly detection: a fully connected autoencoder.
# First: dse models fetch mlperf-ad
model: zoo:mlperf-ad
board: nucleo-l4r5zi
search: {trials: 12}
