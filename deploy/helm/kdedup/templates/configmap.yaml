apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kdedup.metadata" . | nindent 2 }}
data:
  kdedup.yaml: |
    {{- include "kdedup.config" . | nindent 4 }}
