module example.com/buckets

go 1.24

require k8s.io/apimachinery v0.34.3
