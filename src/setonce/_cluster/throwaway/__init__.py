"""Start a real etcd and kube-apiserver on loopback, and talk to them."""
