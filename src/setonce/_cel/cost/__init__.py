"""Estimate the cost of a rule, as the API server does before it accepts a CRD."""
