"""An example of a study over models, chips and clocks, which needs no download."""
