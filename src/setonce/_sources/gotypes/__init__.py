"""Read the Go types from which controller-gen makes a CRD, and write markers into them."""
