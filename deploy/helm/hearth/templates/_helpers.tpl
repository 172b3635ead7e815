{{/* Short enough for the suffixes, and for the labels that a StatefulSet derives from its name. */}}
{{- define "hearth.name" -}}
{{- ternary .Release.Name (printf "%s-hearth" .Release.Name) (contains "hearth" .Release.Name) | trunc 43 | trimSuffix "-" -}}
{{- end }}

{{- define "hearth.secretName" -}}
{{- .Values.existingSecret | default (printf "%s-secrets" (include "hearth.name" .)) -}}
{{- end }}

{{/* The host names in the certificate, with commas between them. */}}
{{- define "hearth.tlsNames" -}}
{{- $service := printf "%s-master" (include "hearth.name" .) -}}
{{- $full := printf "%s.%s" $service .Release.Namespace -}}
{{- $own := list "hearth-cluster" "localhost" $service $full (printf "%s.svc" $full) (printf "%s.svc.cluster.local" $full) -}}
{{- concat $own .Values.tlsNames | join "," -}}
{{- end }}

{{/* The templates below take a list: the chart's context, and "master" or "worker". */}}

{{- define "hearth.labels" -}}
app.kubernetes.io/name: hearth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "hearth.pod" -}}
{{- $values := (first .).Values -}}
{{- $role := get $values (last .) -}}
# A Service's variables, such as HEARTH_MASTER_PORT, could be taken for flags.
enableServiceLinks: false
automountServiceAccountToken: false
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $role.nodeSelector }}
tolerations: {{ toJson $role.tolerations }}
affinity: {{ toJson $role.affinity }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "hearth.container" -}}
{{- $root := first . -}}
{{- $program := printf "hearth-%s" (last .) -}}
name: {{ last . }}
image: {{ printf "%s:%s" $root.Values.image.repository (toString (default $root.Chart.AppVersion $root.Values.image.tag)) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command: [{{ $program }}]
resources: {{ toJson (get $root.Values (last .)).resources }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
startupProbe:
  exec: {command: [{{ $program }}, --probe, live]}
  timeoutSeconds: 5
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  exec: {command: [{{ $program }}, --probe, live]}
  timeoutSeconds: 5
  periodSeconds: 20
  failureThreshold: 6
readinessProbe:
  exec: {command: [{{ $program }}, --probe, ready]}
  timeoutSeconds: 5
  periodSeconds: 10
{{- end }}

{{/* Flags are given as variables, so that the probes see them too. */}}
{{- define "hearth.env" -}}
{{- $values := (first .).Values -}}
- {name: HEARTH_HOST, value: 0.0.0.0}
- {name: HEARTH_SECRETS_DIR, value: /etc/hearth/secrets}
- {name: HEARTH_LOG_FORMAT, value: {{ quote $values.logFormat }}}
{{- range (get $values (last .)).env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* These two take the chart's context. */}}

{{- define "hearth.volumeMounts" -}}
- {name: secrets, mountPath: /etc/hearth/secrets, readOnly: true}
- {name: scratch, mountPath: /tmp}
{{- if .Values.dataClaim }}
- {name: data, mountPath: /data}
{{- end }}
{{- end }}

{{- define "hearth.volumes" -}}
- name: secrets
  secret: {secretName: {{ include "hearth.secretName" . | quote }}, defaultMode: 288} # 0440
- name: scratch
  emptyDir: {}
{{- with .Values.dataClaim }}
- name: data
  persistentVolumeClaim: {claimName: {{ quote . }}}
{{- end }}
{{- end }}
