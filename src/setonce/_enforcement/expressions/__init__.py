"""Write the CEL for one field, in the dialect of a CRD rule or of an admission policy."""
