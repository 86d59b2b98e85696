apiVersion: v1
kind: Service
metadata:
  {{- include "kdedup.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A member that is replaying is not ready, and that is when its metrics matter.
  publishNotReadyAddresses: true
  selector:
    {{- include "kdedup.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
