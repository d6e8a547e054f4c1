{{ .Files.Get "files/admission.yaml" }}
