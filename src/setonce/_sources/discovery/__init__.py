"""Find the units that a revision deploys."""
