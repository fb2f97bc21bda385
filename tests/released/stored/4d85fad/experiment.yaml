format: 1
model: steps/model.tflite
input_shape: {input_0: [1, 6]}
evaluation: labelled.npz
input: {delivery: frames, time_axis: 1, hop: 2, state: {memory: 1}, period: 20ms}
board: hw/camera
clock: 200MHz
objectives: [latency, sram, accuracy]
limits: {sram: 24k, accuracy: 91.5%}
space:
  kernels: {2: 1x6-direct}
  arena_region: [axi, dtcm]
farm: farm.yaml
