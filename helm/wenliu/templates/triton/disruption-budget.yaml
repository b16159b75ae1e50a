{{- include "wenliu.disruptionBudget" (list . "triton") }}
