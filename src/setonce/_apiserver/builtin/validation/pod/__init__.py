"""The tables for a pod spec, in a Pod or in a template."""
