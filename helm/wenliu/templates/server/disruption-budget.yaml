{{- if (.Values.server).enabled }}
{{- include "wenliu.disruptionBudget" (list . "server") }}
{{- end }}
