"""Stage 9: explain a decision to the user, without changing it."""
