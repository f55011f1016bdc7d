{{/* The CRDs are templates, not in crds/, so that `helm upgrade` updates them. An annotation retains them on uninstall. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
