{{- $defaults := ternary dict (dict "spark.sql.warehouse.dir" "/data/warehouse") (empty .Values.dataClaim) -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "hearth.name" . }}-settings
  labels: {{- include "hearth.labels" (list . "master") | nindent 4 }}
stringData:
  spark-defaults.conf: |
    # From the chart's `settings`.
    {{- range $key, $value := mergeOverwrite $defaults .Values.settings }}
    {{- $text := ternary (toString $value) (toJson $value) (kindIs "string" $value) }}
    {{- if regexMatch "[\r\n]" (print $key $text) }}{{ fail (printf "The setting %q holds a line break." $key) }}{{ end }}
    {{ $key }} {{ $text }}
    {{- end }}
