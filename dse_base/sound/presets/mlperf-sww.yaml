# The features of MLPerf Tiny's streaming wake word: (decibels + 52) / 64, from 0 to 1.
kind: mel
window: 1024
hop: 512
preemphasis: 0.96875
window_shape: hamming
periodic: false
gain: 0.0009765625
triangles: mel
log: db
floor: 1.0e-30
multiply: 0.015625
add: 0.8125
clip: [0, 1]
