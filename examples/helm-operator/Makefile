ENFORCE = setonce enforce --crds chart/files/crds --out chart/files/admission.yaml

# Put controller-gen before it, with output:crd:dir=chart/files/crds.
.PHONY: manifests
manifests:
	$(ENFORCE) --write

.PHONY: check
check:
	$(ENFORCE) --check
