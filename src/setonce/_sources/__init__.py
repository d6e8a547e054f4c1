"""Find and read the deployed objects in files, repositories and clusters."""
