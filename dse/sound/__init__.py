"""Sound on the host: the device's own features, and how well a wake word detects."""
