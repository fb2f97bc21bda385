# MLPerf Tiny's image classification: ResNet-8 on CIFAR-10.
# First: dse models fetch mlperf-ic
model: zoo:mlperf-ic
board: nucleo-l4r5zi
search: {trials: 40}
