"""The `audit` job: prove where a CRD fails to keep a field immutable, and fix it."""
