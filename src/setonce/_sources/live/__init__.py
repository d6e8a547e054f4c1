"""Read the old revision from a cluster or from an installed Helm release."""
