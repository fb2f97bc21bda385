# Which small network tells clothes apart best, for the time that it takes on the chip?
model: {build: search.py:build, train: search.py:train}
calibration: calibration.npy
evaluation: test.npz

board: nucleo-l4r5zi
objectives: [latency, accuracy]
limits: {latency: 10ms, sram: 32k}
search: {time: 40min}
