"""One module per command; no logic of its own."""

import gc

# Nearly all that we allocate lives to the end, so collecting often only costs time.
# This comes first, because importing click would already start collections.
gc.set_threshold(200_000, 20, 100)
