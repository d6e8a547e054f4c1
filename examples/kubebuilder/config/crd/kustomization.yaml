resources:
- bases/storage.example.com_buckets.yaml
