{{- if .Values.autoscaling.enabled }}
{{- $it := dict "root" $ "name" "sandbox-runner" -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "airlock.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "airlock.name" $it }}
  {{- omit .Values.autoscaling "enabled" | toYaml | nindent 2 }}
{{- end }}
