"""Stage 1: merge the defaults, `setonce.yaml` and the flags."""
