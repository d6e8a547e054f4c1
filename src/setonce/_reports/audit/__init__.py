"""The reports of `setonce audit`."""
