"""What is lost when an object is deleted."""
