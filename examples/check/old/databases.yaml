apiVersion: example.com/v1
kind: Database
metadata:
  name: orders
  namespace: shop
spec:
  replicas: 2
  location:
    region: eu-west
    zone: eu-west-a
  storage: 20Gi
---
apiVersion: example.com/v1
kind: Database
metadata:
  name: carts
  namespace: shop
spec:
  location:
    region: eu-west
  storage: 1Gi
