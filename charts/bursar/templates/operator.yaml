{{- if regexMatch "://[^?]*:[^?]*@|[?&]sentinelPassword=" .Values.redis.external.url }}
{{- fail "redis.external.url contains a password, which would be visible in the Deployment; use redis.external.urlSecret" }}
{{- end }}
{{- $pullSecrets := list }}
{{- range .Values.image.pullSecrets }}{{ $pullSecrets = append $pullSecrets (dict "name" .) }}{{ end }}
{{- $sidecar := dict "image" (include "bursar.image" .) "imagePullPolicy" .Values.image.pullPolicy "imagePullSecrets" $pullSecrets }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "bursar.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "bursar.selector" "operator" | nindent 8 }}
        # The webhook fails closed, so the pods that serve it must not depend on it.
        bursar.dev/inject: disabled
        {{- with .Values.operator.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson .Values.operator.podAnnotations }}
    spec:
      serviceAccountName: bursar
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $pullSecrets }}
      {{- include "bursar.placement" .Values.operator | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "bursar.selector" "operator" | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "bursar.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --namespace={{ .Release.Namespace }}
            - --service-port={{ .Values.operator.servicePort }}
            - --lease-seconds={{ .Values.operator.leaseSeconds }}
            - --log-level={{ .Values.operator.logLevel }}
            - {{ merge $sidecar .Values.sidecar | toJson | printf "--sidecar=%s" | quote }}
            {{- if .Values.managementApi.oidc.issuer }}
            - {{ toJson .Values.managementApi.oidc | printf "--oidc=%s" | quote }}
            {{- end }}
            - --redis-users={{ .Values.redis.users }}
            {{- if .Values.console.oidc.clientId }}
            {{- $_ := required "console.oidc.clientId needs managementApi.oidc.issuer" .Values.managementApi.oidc.issuer }}
            - {{ toJson .Values.console.oidc | printf "--console-client=%s" | quote }}
            {{- end }}
            {{- if include "bursar.runsRedis" . }}
            - --redis-password-secret=bursar-redis
            {{- end }}
          env:
            # A TLS connection's buffers stay almost empty. With one mmap each, their unused pages are not resident.
            - {name: MALLOC_MMAP_THRESHOLD_, value: "16384"}
            - name: BURSAR_REDIS_URL
              {{- if .Values.redis.external.urlSecret }}
              valueFrom:
                secretKeyRef: {{ toJson .Values.redis.external.urlSecret }}
              {{- else }}
              value: {{ .Values.redis.external.url | default (printf "redis://bursar-redis.%s.svc:6379?answerStorageMiB=%d" .Release.Namespace (int .Values.redis.answerStorageMiB)) | quote }}
              {{- end }}
            {{- with .Values.redis.external.caSecret }}
            - name: BURSAR_REDIS_CA
              valueFrom:
                secretKeyRef: {{ toJson . }}
            {{- end }}
            {{- with .Values.operator.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Keeps serving until the Service has stopped routing admission reviews to this pod.
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson .Values.operator.resources }}
          securityContext: {{- include "bursar.containerSecurity" . | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  selector: {{- include "bursar.selector" "operator" | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.operator.servicePort }}, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "bursar.selector" "operator" | nindent 6 }}
