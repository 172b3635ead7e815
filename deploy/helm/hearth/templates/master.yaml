{{- $master := list . "master" -}}
{{- $name := include "hearth.name" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-master
  labels: {{- include "hearth.labels" $master | nindent 4 }}
spec:
  type: {{ .Values.serviceType }}
  selector: {{- include "hearth.labels" $master | nindent 4 }}
  ports:
    - {name: connect, port: 15002, targetPort: connect}
    - {name: console, port: 8080, targetPort: console}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-master
  labels: {{- include "hearth.labels" $master | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}-master
  selector:
    matchLabels: {{- include "hearth.labels" $master | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hearth.labels" $master | nindent 8 }}
      # The daemon reads these only when it starts, so a change must restart it.
      annotations:
        hearth/tls-names: {{ include "hearth.tlsNames" . | quote }}
        hearth/settings: {{ toJson .Values.settings | sha256sum | quote }}
    spec:
      {{- include "hearth.pod" $master | nindent 6 }}
      containers:
        - {{ include "hearth.container" $master | indent 10 | trim }}
          ports:
            - {name: connect, containerPort: 15002}
            - {name: console, containerPort: 8080}
          env:
            - {name: HEARTH_STATE_DIR, value: /var/lib/hearth}
            - {name: HEARTH_FILE_ROOT, value: {{ join "," .Values.fileRoots | required "fileRoots is empty; [/] allows every local file." | quote }}}
            - {name: HEARTH_CONSOLE_HOST, value: 0.0.0.0}
            - {name: HEARTH_PROPERTIES_FILE, value: /etc/hearth/settings/spark-defaults.conf}
            - {name: SPARK_REMOTE, value: "sc://localhost:15002"}
            {{- include "hearth.env" $master | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/hearth}
            - {name: settings, mountPath: /etc/hearth/settings, readOnly: true}
            {{- include "hearth.volumeMounts" . | nindent 12 }}
      volumes:
        - name: settings
          secret: {secretName: {{ $name }}-settings, defaultMode: 288} # 0440
        {{- include "hearth.volumes" . | nindent 8 }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.master.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.master.storage.size }}
