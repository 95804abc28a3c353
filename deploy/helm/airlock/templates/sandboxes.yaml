{{- $namespace := include "airlock.sandboxNamespace" $ }}
{{- $runner := dict "root" $ "name" "sandbox-runner" "namespace" $namespace }}
{{- $sandbox := dict "root" $ "name" "sandbox" "namespace" $namespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    {{- include "airlock.labels" $sandbox | nindent 4 }}
    # Binds even a runner that has been taken over.
    pod-security.kubernetes.io/enforce: restricted
---
# Whoever can create a pod can mount its namespace's Secrets, so this one can have none.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "airlock.metadata" $sandbox | nindent 2 }}
spec:
  hard: {{- merge (dict "secrets" "0" "persistentvolumeclaims" "0") .Values.sandbox.quota | toYaml | nindent 4 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "airlock.metadata" (dict "root" $ "name" "deny-all" "namespace" $namespace) | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# A pod has this label only while it is empty. It shows that it can reach Airlock's listeners, so
# that failing to reach them afterwards means something.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "airlock.metadata" (dict "root" $ "name" "probing" "namespace" $namespace) | nindent 2 }}
spec:
  podSelector:
    matchLabels: { airlock.probing: "true" }
  policyTypes: [Egress]
  egress:
    - ports: [{ port: {{ include "airlock.probePort" $ }} }]
      to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
          podSelector:
            matchLabels: {{- include "airlock.selector" $runner | nindent 14 }}
    {{- if .Values.sandbox.nodeProbe.enabled }}
    # No kind of peer stands for a node under every network plugin.
    - ports: [{ port: {{ .Values.sandbox.nodeProbe.port }} }]
    {{- end }}
---
# Owns the pods. Amazon's network plugin applies no policy to one that has no owner.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sandboxes
  namespace: {{ quote $namespace }}
  labels: {{- include "airlock.labels" $sandbox | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "airlock.metadata" $runner | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, patch, delete]
  # Attaching over a WebSocket is a get, and newer servers ask for create as well.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [sandboxes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "airlock.metadata" $runner | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "airlock.name" $runner }}
subjects:
  - kind: ServiceAccount
    name: {{ include "airlock.name" $runner }}
    namespace: {{ quote .Release.Namespace }}
