"""A real etcd and kube-apiserver on loopback, to ask Kubernetes itself."""
