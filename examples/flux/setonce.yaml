# Only so that this example needs no network. A usual repository needs no settings.
version: 1
check:
  mirrors:
    https://charts.example.com: vendor
