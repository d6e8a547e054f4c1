apiVersion: example.com/v1
kind: Database
metadata:
  name: orders
  namespace: shop
spec:
  replicas: 3
  location:
    region: eu-west
    zone: eu-west-b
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
  storage: 1024Mi
