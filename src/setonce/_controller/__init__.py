"""The policy for controllers: compare an object's spec with the state of its backend."""
