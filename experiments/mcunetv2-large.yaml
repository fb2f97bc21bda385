# ImageNet with MCUNetV2, 224x224. It fits no board's flash, so it runs in Renode alone.
# First: dse models fetch mcunetv2-large
model: zoo:mcunetv2-large
board: virtual-m4
search: {trials: 12}
