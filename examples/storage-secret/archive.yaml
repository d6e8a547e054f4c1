apiVersion: storage.example.com/v1
kind: Archive
metadata:
  name: audit-logs
spec:
  bucketSecret: bucket-eu
  retentionDays: 30
