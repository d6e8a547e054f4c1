"""An offline model of what kube-apiserver does with a create or an update."""
