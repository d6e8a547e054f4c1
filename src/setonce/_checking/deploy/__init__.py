"""Stage 8: follow the deployer to an outcome. What decides the exit status is fixed here."""
