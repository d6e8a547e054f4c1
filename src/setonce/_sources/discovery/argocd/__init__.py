"""Follow Argo CD Applications and ApplicationSets to the objects that they deploy."""
