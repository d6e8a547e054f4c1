"""Search for stored objects that a new release of their CRD wedges, prunes or rejects."""
