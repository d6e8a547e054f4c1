"""The basic Kubernetes terms that every job shares: objects, versions and secrets."""
