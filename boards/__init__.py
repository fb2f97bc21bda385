"""Board facts, start-up code and the test firmware."""
