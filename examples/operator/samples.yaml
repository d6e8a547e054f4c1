apiVersion: v1
kind: Secret
metadata:
  name: passwords
stringData:
  reports: first-password
  shop: second-password
---
apiVersion: sql.example.com/v1
kind: SQLInstance
metadata:
  name: postgres
spec:
  databaseVersion: POSTGRES_16
---
apiVersion: sql.example.com/v1
kind: SQLInstance
metadata:
  name: mysql
spec:
  databaseVersion: MYSQL_8
---
# The backend drops the host, as the policy foresees.
apiVersion: sql.example.com/v1
kind: SQLUser
metadata:
  name: reports
spec:
  instanceRef: {name: postgres}
  username: reports
  host: "%"
  passwordSecretRef: {name: passwords, key: reports}
---
# The backend keeps the host, but folds the name to lower case, which no policy foresees.
apiVersion: sql.example.com/v1
kind: SQLUser
metadata:
  name: shop
spec:
  instanceRef: {name: mysql}
  username: Shop
  host: 10.0.0.%
  passwordSecretRef: {name: passwords, key: shop}
