"""From samples of sound to features, and from scores to a detection."""
