"""Two ways to reach a cluster: through the user's kubectl, or by reading the kubeconfig here."""
