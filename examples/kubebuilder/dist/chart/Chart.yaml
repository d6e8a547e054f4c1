apiVersion: v2
name: buckets
version: 0.1.0
