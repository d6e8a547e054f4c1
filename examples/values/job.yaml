apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
spec:
  template:
    spec:
      hostnameOverride: migrate
      restartPolicy: Never
      containers:
      - name: migrate
        image: example.com/migrate:1.4.2
