"""The core group, split by kind."""
