# Which model, on which chip, at which clock, tells a motor's state in 20 ms for the least?
model: [small.onnx, medium.onnx, large.onnx]
calibration: calibration.npy
evaluation: test.npz

board: [nucleo-l4r5zi, nucleo-u575zi, nucleo-h7a3zi, STM32U385RG, STM32G431KB, STM32G0B1RE]
clock: [16MHz, 64MHz, 160MHz]      # a chip skips those that it cannot run

objectives: [latency, energy, accuracy, price]
limits: {latency: 20ms}
search: {trials: 40}

# The prices and these currents are made up for the example. Put in your own.
prices: prices.csv
input: {period: 1s}
power:
  cycle_energy: {G0: 100uA/MHz, G4: 160uA/MHz}   # dse has measured figures for the other chips
  idle_current: 5uA
  battery: 220mAh
