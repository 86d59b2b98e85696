{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kdedup.metadata" . | fromYaml | merge (dict "name" (include "kdedup.serviceAccount" .)) | toYaml | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
