# Person detection with MCUNet: a 128x160 picture, three outputs.
# First: dse models fetch mcunet-detection
model: zoo:mcunet-detection
board: nucleo-l4r5zi
search: {trials: 40}
