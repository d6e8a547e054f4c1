"""The remedies for each kind of rejection. This package is imported only when one is needed."""
