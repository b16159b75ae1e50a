{{- if and (.Values.server).enabled ((.Values.server).autoscaling).enabled }}
{{- include "wenliu.autoscaler" (list . "server") }}
{{- end }}
