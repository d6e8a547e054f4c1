"""Compile a policy into CRD rules and admission policies, and keep files in step with it."""
