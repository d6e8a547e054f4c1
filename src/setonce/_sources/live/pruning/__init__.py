"""Find the live objects that Flux or Argo CD deployed with a unit and that have left its files."""
