{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "airlock.labels" (dict "root" $ "name" "config") | nindent 4 }}
data:
  airlock.toml: {{ toJson .Values.config }}
{{- end }}
