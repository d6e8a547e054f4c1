"""Audit new CRDs against the ones that they replace."""
