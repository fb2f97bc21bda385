# TFLite Micro's yes/no keyword example.
# First: dse models fetch micro-speech
model: zoo:micro-speech
board: nucleo-l4r5zi
search: {trials: 12}
