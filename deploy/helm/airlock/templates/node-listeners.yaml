{{- if .Values.sandbox.nodeProbe.enabled }}
{{- $namespace := printf "%s-nodes" .Release.Name }}
{{- $it := dict "root" $ "name" "node-listener" "namespace" $namespace -}}
# Some network plugins leave a pod's own node open to it, whatever the policy says. Each sandbox
# tries this listener to find out. No service of Airlock's has any right in this namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    {{- include "airlock.labels" $it | nindent 4 }}
    # No stricter level allows the node's network.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "airlock.metadata" $it | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "airlock.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "airlock.labels" $it | nindent 8 }}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {{- toYaml .Values.sandbox.nodeProbe.nodeSelector | nindent 8 }}
      tolerations: [{ operator: Exists }]
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: node-listener
          image: {{ quote .Values.image.name }}
          imagePullPolicy: IfNotPresent
          command: [airlock-toolbox, --listen-on-node, $(NODE_IP), {{ quote .Values.sandbox.nodeProbe.port }}]
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef: { fieldPath: status.hostIP }
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 1m, memory: 8Mi }
            limits: { memory: 64Mi }
{{- end }}
