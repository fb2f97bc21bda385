# TFLite Micro's person detection: MobileNet on a 96x96 grey picture.
# First: dse models fetch person-detect
model: zoo:person-detect
board: nucleo-l4r5zi
search: {trials: 40}
