"""Follow Flux Kustomizations and HelmReleases to the objects that they deploy."""
