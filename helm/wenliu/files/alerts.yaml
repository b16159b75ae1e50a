# The template fills in RELEASE (label matchers) and the limits, which are in capitals too.
groups:
  - name: wenliu
    rules:
      - alert: WenliuLagHigh
        expr: sum by (namespace, job) (wenliu_lag_messages{RELEASE}) > MAX_LAG
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Messages arrive faster than they are answered. Add Triton replicas or workers.

      - alert: WenliuDeadLetters
        expr: |
          sum by (namespace, job) (rate(wenliu_dead_letters_total{RELEASE}[10m]))
            / sum by (namespace, job) (rate(wenliu_messages_total{RELEASE}[10m])) > MAX_SHARE
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Many messages are refused. `wenliu tail --task dead-letter` says why.

      # For each pod, as one stuck worker holds up its partitions while the others carry on.
      - alert: WenliuNoProgress
        expr: |
          sum by (namespace, job, pod) (wenliu_lag_messages{RELEASE}) > 0
            and sum by (namespace, job, pod) (rate(wenliu_messages_total{RELEASE}[3m])) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: A worker has messages waiting and answers none.

      # A worker that cannot reach Kafka, or has not joined its group, reports no lag.
      - alert: WenliuDependencyDown
        expr: |
          sum by (namespace, job, dependency) (rate(wenliu_dependency_failures_total{RELEASE}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Calls to Kafka, Triton or the schema registry keep failing. A worker's /readyz or log gives the cause.

      - alert: WenliuNoWorkers
        expr: absent(wenliu_messages_total{RELEASE})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker runs, or Prometheus can reach none.

      - alert: WenliuMessagesExpired
        expr: sum by (namespace, job) (increase(wenliu_expired_offsets_total{RELEASE}[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: The input topic's retention deleted messages before they were read.

      # A shipped model was validated on a mix of public texts, whose shares are nobody's traffic.
      - alert: WenliuLabelDrift
        expr: |
          abs(
            sum by (namespace, job, model, version, label) (increase(wenliu_live_labels_total{RELEASE}[1h]))
              / ignoring (label) group_left ()
                (sum by (namespace, job, model, version) (increase(wenliu_live_texts_total{RELEASE}[1h])) >= MIN_TEXTS)
            - max by (namespace, job, model, version, label) (wenliu_validation_share{RELEASE})
          ) > MAX_LABEL_GAP
            unless on (model, version)
              wenliu_validation_confidence{RELEASE, model=~"(question|sentiment)_(zh|en)", version="1"}
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A label's share of the answers is far from its share on validation. Check some recent texts, and train again if they have changed.

      - alert: WenliuConfidenceDrift
        expr: |
          max by (namespace, job, model, version) (wenliu_validation_confidence{RELEASE})
            - sum by (namespace, job, model, version) (increase(wenliu_live_confidence_sum{RELEASE}[1h]))
              / (sum by (namespace, job, model, version) (increase(wenliu_live_confidence_count{RELEASE}[1h])) >= MIN_TEXTS)
            > MAX_CONFIDENCE_GAP
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A model is much less sure than it was on validation. Label some recent texts, and train again.
