image: registry.example.com/db:1
size: 1Gi
