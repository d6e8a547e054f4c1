namespace: shop
resources:
  - ../../base
labels:
  - includeSelectors: true
    pairs:
      stage: staging
