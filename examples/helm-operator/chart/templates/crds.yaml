{{- /*
Helm never upgrades what is in crds/, so a new rule would not reach existing clusters from there.
Read as files, the CRDs stay plain YAML that setonce can edit, and no text in them is a template.
The annotation keeps an uninstall from deleting the CRDs, and every object with them.
*/}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
