{{- if include "bursar.runsRedis" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "bursar.metadata" (list . "bursar-redis") | nindent 2 }}
spec:
  serviceName: bursar-redis
  replicas: 1
  selector:
    matchLabels: {{- include "bursar.selector" "redis" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "bursar.selector" "redis" | nindent 8 }}
        bursar.dev/inject: disabled
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "bursar.placement" .Values.redis | nindent 6 }}
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          command: [redis-server]
          args:
            - --requirepass
            - $(REDISCLI_AUTH)
            - --dir
            - /data
            - --appendonly
            - "yes"
            - --appendfsync
            - everysec
            - --save
            - ""
            - --maxmemory
            - {{ quote .Values.redis.maxMemory }}
            # Evicting a counter would reset its spend to zero.
            - --maxmemory-policy
            - noeviction
          env:
            # The operator creates this Secret on its first start, so that re-rendering the chart does not change it.
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: bursar-redis, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 2
            timeoutSeconds: 3
          resources: {{ toJson .Values.redis.resources }}
          securityContext: {{- include "bursar.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  # The PersistentVolumeClaim, and so the ledger, is retained on uninstall.
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.redis.storage.size }}}
---
apiVersion: v1
kind: Service
metadata: {{- include "bursar.metadata" (list . "bursar-redis") | nindent 2 }}
spec:
  selector: {{- include "bursar.selector" "redis" | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
