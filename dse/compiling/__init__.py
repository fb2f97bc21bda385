"""`dse compile`: from a model, options and a stored Config to a chip, a Plan and its export."""
