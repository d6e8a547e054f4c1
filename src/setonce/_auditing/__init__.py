"""`audit`: prove where a CRD's immutability fails, and mend it."""
