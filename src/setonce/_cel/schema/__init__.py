"""Give CEL the types and values of a CRD's schema."""
