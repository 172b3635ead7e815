{{- $worker := list . "worker" -}}
{{- $name := include "hearth.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-worker
  labels: {{- include "hearth.labels" $worker | nindent 4 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  # A new worker is there before an old one hands over its cached rows.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "hearth.labels" $worker | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hearth.labels" $worker | nindent 8 }}
      annotations:
        hearth/tls-names: {{ include "hearth.tlsNames" . | quote }}
    spec:
      {{- include "hearth.pod" $worker | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.worker.drainSeconds 10 }}
      containers:
        - {{ include "hearth.container" $worker | indent 10 | trim }}
          ports:
            - {name: exchange, containerPort: 15003}
          env:
            - {name: HEARTH_MASTER, value: "{{ $name }}-master:15002"}
            - {name: HEARTH_PORT, value: "15003"}
            - {name: HEARTH_DRAIN_TIMEOUT, value: {{ int .Values.worker.drainSeconds | quote }}}
            {{- include "hearth.env" $worker | nindent 12 }}
          volumeMounts:
            {{- include "hearth.volumeMounts" . | nindent 12 }}
      volumes:
        {{- include "hearth.volumes" . | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-worker
  labels: {{- include "hearth.labels" $worker | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "hearth.labels" $worker | nindent 6 }}
