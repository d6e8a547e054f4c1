"""Compile a policy into CRD rules and admission policies, and keep their files up to date."""
