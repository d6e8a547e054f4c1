"""One module for each library of functions. `environment` says which version has which."""
