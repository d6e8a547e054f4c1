"""The reports of `setonce check`."""
