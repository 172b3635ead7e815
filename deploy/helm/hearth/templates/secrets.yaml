{{- if not .Values.existingSecret }}
{{- $name := include "hearth.secretName" . }}
{{- $names := include "hearth.tlsNames" . }}
{{- $old := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "hearth.labels" (list . "master") | nindent 4 }}
  annotations:
    hearth/tls-names: {{ quote $names }}
data:
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) $old }}
  {{- if eq $names (dig "metadata" "annotations" "hearth/tls-names" "" $old) }}
  {{- pick $old.data "ca.crt" "tls.crt" "tls.key" | toYaml | nindent 2 }}
  {{- else }}
  {{- $authority := genCA "Hearth authority" 3650 }}
  {{- $signed := genSignedCert "hearth-cluster" (list "127.0.0.1" "::1") (splitList "," $names | toJson | fromJsonArray) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $signed.Cert }}
  tls.key: {{ b64enc $signed.Key }}
  {{- end }}
{{- end }}
