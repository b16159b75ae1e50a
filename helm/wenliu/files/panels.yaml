# The dashboard, three panels to a row. The template fills in RELEASE (label matchers).
- title: Messages answered
  unit: cps
  legend: "{{pod}}"
  query: sum by (pod) (rate(wenliu_messages_total{RELEASE}[$__rate_interval]))
- title: Messages waiting
  unit: short
  legend: "{{topic}} {{partition}}"
  query: max by (topic, partition) (wenliu_lag_messages{RELEASE})
- title: Latency from Kafka to Kafka, 99th percentile
  unit: s
  legend: p99
  query: histogram_quantile(0.99, sum by (le) (rate(wenliu_latency_seconds_bucket{RELEASE}[$__rate_interval])))

- title: Results
  unit: cps
  legend: "{{task}}: {{label}}"
  query: sum by (task, label) (rate(wenliu_results_total{RELEASE}[$__rate_interval]))
- title: Dead letters
  unit: cps
  legend: "{{reason}}"
  query: sum by (reason) (rate(wenliu_dead_letters_total{RELEASE}[$__rate_interval])) > 0
- title: Failed calls, which are retried
  unit: cps
  legend: "{{dependency}}"
  query: sum by (dependency) (rate(wenliu_dependency_failures_total{RELEASE}[$__rate_interval]))

- title: "Drift: the five widest gaps between a label's share in the last hour and on validation"
  unit: percentunit
  legend: "{{model}} v{{version}}: {{label}}"
  query: |
    topk(5, abs(
      sum by (model, version, label) (rate(wenliu_live_labels_total{RELEASE}[1h]))
        / ignoring (label) group_left () (sum by (model, version) (rate(wenliu_live_texts_total{RELEASE}[1h])) > 0)
      - max by (model, version, label) (wenliu_validation_share{RELEASE})
    ))
- title: "Drift: how far the last hour's confidence is below that on validation"
  unit: percentunit
  legend: "{{model}} v{{version}}"
  query: |
    clamp_min(
      max by (model, version) (wenliu_validation_confidence{RELEASE})
        - sum by (model, version) (rate(wenliu_live_confidence_sum{RELEASE}[1h]))
          / sum by (model, version) (rate(wenliu_live_confidence_count{RELEASE}[1h])),
      0
    )
- title: Confidence
  unit: percentunit
  legend: "{{model}} v{{version}}"
  query: |
    sum by (model, version) (rate(wenliu_live_confidence_sum{RELEASE}[$__rate_interval]))
      / sum by (model, version) (rate(wenliu_live_confidence_count{RELEASE}[$__rate_interval]))

- title: A batch's mean time in each stage
  unit: s
  legend: "{{stage}}"
  query: |
    sum by (stage) (rate(wenliu_stage_seconds_sum{RELEASE}[$__rate_interval]))
      / sum by (stage) (rate(wenliu_stage_seconds_count{RELEASE}[$__rate_interval]))
- title: Messages in a batch
  unit: short
  legend: mean
  query: |
    sum(rate(wenliu_batch_messages_sum{RELEASE}[$__rate_interval]))
      / sum(rate(wenliu_batch_messages_count{RELEASE}[$__rate_interval]))
- title: Padding
  unit: percentunit
  legend: "{{model}}"
  query: |
    sum by (model) (rate(wenliu_padding_tokens_total{RELEASE}[$__rate_interval]))
      / sum by (model) (rate(wenliu_tokens_total{RELEASE}[$__rate_interval]))

- title: Worker CPU, in cores
  unit: short
  legend: "{{pod}}"
  query: sum by (pod) (rate(process_cpu_seconds_total{RELEASE}[$__rate_interval]))
- title: Share of the time that a model is busy
  unit: percentunit
  legend: "{{model}} v{{version}}"
  query: avg by (model, version) (rate(nv_inference_compute_infer_duration_us{RELEASE}[$__rate_interval])) / 1e6
- title: A call's mean wait in Triton's queue
  unit: µs
  legend: "{{model}}"
  query: |
    sum by (model) (rate(nv_inference_queue_duration_us{RELEASE}[$__rate_interval]))
      / sum by (model) (rate(nv_inference_request_success{RELEASE}[$__rate_interval]))
