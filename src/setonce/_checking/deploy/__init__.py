"""Stage 8: work out what the deployer does. This stage determines the exit status."""
