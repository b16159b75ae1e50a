{{- include "wenliu.disruptionBudget" (list . "worker") }}
