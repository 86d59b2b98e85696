apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "kdedup.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "kdedup.name" . }}
  replicas: {{ .Values.replicas }}
  # Started in turn, the first member would replay every lane before the second began.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "kdedup.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kdedup.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "kdedup.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "kdedup.serviceAccount" . }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $name, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $name }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "kdedup.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: kdedup
          image: "{{ required "image.repository is required" .Values.image.repository }}:{{ required "image.tag is required" .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            - name: KDEDUP_CONFIG
              value: /etc/kdedup/kdedup.yaml
            - name: KDEDUP_STATE_DIR
              value: /var/lib/kdedup
            - name: KDEDUP_METRICS_ADDR
              value: ":{{ .Values.metrics.port }}"
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
          # It answers from the start and through a replay of any length, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/kdedup}
            - {name: temp, mountPath: /tmp}
            - {name: config, mountPath: /etc/kdedup, readOnly: true}
            {{- range $i, $secret := .Values.secretMounts }}
            - {name: secret-{{ $i }}, mountPath: /etc/kdedup-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "kdedup.name" . }}}
        - name: temp
          emptyDir: {}
        {{- range $i, $secret := .Values.secretMounts }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
        {{- end }}
        {{- if not .Values.persistence.enabled }}
        - name: state
          emptyDir: {}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
