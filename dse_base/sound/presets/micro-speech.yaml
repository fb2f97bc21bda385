# The features of TFLite Micro's micro_speech example.
kind: microfrontend
window: 30ms
hop: 20ms
