"""The formats for CI services, which every job shares."""
