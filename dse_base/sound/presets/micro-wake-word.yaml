# The features of microWakeWord, and so of ESPHome's wake words.
kind: microfrontend
window: 30ms
hop: 10ms
