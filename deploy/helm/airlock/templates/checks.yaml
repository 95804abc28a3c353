{{- with .Values }}
{{- $_ := required "set image.name to Airlock's image in your registry" .image.name }}
{{- $_ := required "set postgres.url" .postgres.url }}
{{- $_ := required "set nats.url" .nats.url }}
{{- $_ := required "pass --set-file config=airlock.toml, or set existingConfigMap" (or .config .existingConfigMap) }}
{{- if and .requireTls .postgres.url (not (regexMatch "[?&]sslmode=verify-full(&|$)" .postgres.url)) }}
{{- fail "add ?sslmode=verify-full to postgres.url, or set requireTls=false" }}
{{- end }}
{{- if and .requireTls .nats.url (not (hasPrefix "tls://" .nats.url)) }}
{{- fail "begin nats.url with tls://, or set requireTls=false" }}
{{- end }}
{{- if and (or .postgres.caFile .nats.caFile) (not .authorities) }}
{{- fail "set authorities to the ConfigMap that holds the caFile" }}
{{- end }}
{{- $holders := dict }}
{{- range $name := append (keys .services | sortAlpha) "operator" }}
{{- if not (has $name (list "ingest" "gate" "agent-loop" "sandbox-runner" "publisher" "broker" "operator")) }}
{{- fail (printf "services.%s is not one of Airlock's services" $name) }}
{{- end }}
{{- $it := dict "root" $ "name" $name }}
{{- $settings := include "airlock.settings" $it | fromYaml }}
{{- $source := or $settings.secretProviderClass $settings.existingSecret (include "airlock.name" $it) }}
{{- with get $holders $source }}
{{- fail (printf "%s and %s would both mount %s: give each its own secrets" . $name $source) }}
{{- end }}
{{- $_ := set $holders $source $name }}
{{- end }}
{{- end }}
