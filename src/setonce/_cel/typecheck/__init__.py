"""Check an expression's types as the API server does."""
