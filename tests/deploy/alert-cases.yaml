# For promtool. Each case gives series, a sample a minute, and the alerts that fire after 20 minutes.
healthy:
  fires: []
  series:
    wenliu_messages_total{pod="a"}: 0+6000x20
    wenliu_lag_messages{pod="a"}: 50x20
    wenliu_dead_letters_total{pod="a"}: 0+1x20
    wenliu_expired_offsets_total{pod="a"}: "0x20"
idle:
  fires: []
  series:
    wenliu_messages_total{pod="a"}: 9x20
    wenliu_lag_messages{pod="a"}: "0x20"
    wenliu_dead_letters_total{pod="a"}: 9x20
a short burst and a short outage:
  fires: []
  series:
    wenliu_messages_total{pod="a"}: 0+6000x20
    wenliu_lag_messages{pod="a"}: 0x15 900000x4
    wenliu_dependency_failures_total{pod="a", dependency="triton"}: 0x17 30x2
lag that only two workers together exceed:
  fires: [WenliuLagHigh]
  series:
    wenliu_messages_total{pod="a"}: 0+6000x20
    wenliu_messages_total{pod="b"}: 0+6000x20
    wenliu_lag_messages{pod="a"}: 60000x20
    wenliu_lag_messages{pod="b"}: 60000x20
one message in twenty is refused:
  fires: [WenliuDeadLetters]
  series:
    wenliu_messages_total{pod="a"}: 0+6000x20
    wenliu_dead_letters_total{pod="a"}: 0+300x20
one worker of two is stuck:
  fires: [WenliuNoProgress]
  series:
    wenliu_messages_total{pod="a"}: 0+6000x20
    wenliu_messages_total{pod="b"}: 0+6000x10 60000x9
    wenliu_lag_messages{pod="b"}: 500x20
Kafka is away:
  fires: [WenliuDependencyDown]
  series:
    wenliu_messages_total{pod="a"}: "0x20"
    wenliu_dependency_failures_total{pod="a", dependency="kafka"}: 0+20x20
every worker has gone:
  fires: [WenliuNoWorkers]
  series:
    wenliu_messages_total{pod="a"}: 0+6000x5 stale
retention overtook a worker:
  fires: [WenliuMessagesExpired]
  series:
    wenliu_messages_total{pod="a"}: 0+6000x20
    wenliu_expired_offsets_total{pod="a"}: 0x17 1x2
two workers whose answers together are as on validation:
  fires: []
  series:
    wenliu_messages_total{pod="a"}: 0+1000x20
    wenliu_validation_share{pod="a", model="intent_zh", version="2", label="a"}: 0.3x20
    wenliu_validation_confidence{pod="a", model="intent_zh", version="2"}: 0.9x20
    wenliu_live_texts_total{pod="a", model="intent_zh", version="2"}: 0+1000x20
    wenliu_live_labels_total{pod="a", model="intent_zh", version="2", label="a"}: 0+600x20
    wenliu_live_confidence_count{pod="a", model="intent_zh", version="2"}: 0+1000x20
    wenliu_live_confidence_sum{pod="a", model="intent_zh", version="2"}: 0+850x20
    wenliu_validation_share{pod="b", model="intent_zh", version="2", label="a"}: 0.3x20
    wenliu_validation_confidence{pod="b", model="intent_zh", version="2"}: 0.9x20
    wenliu_live_texts_total{pod="b", model="intent_zh", version="2"}: 0+1000x20
    wenliu_live_labels_total{pod="b", model="intent_zh", version="2", label="a"}: "0x20"
a label of an adapted model has vanished:
  fires: [WenliuLabelDrift]
  series:
    wenliu_messages_total{pod="a"}: 0+1000x20
    wenliu_validation_share{pod="a", model="sentiment_zh", version="2", label="a"}: 0.3x20
    wenliu_validation_confidence{pod="a", model="sentiment_zh", version="2"}: 0.9x20
    wenliu_live_texts_total{pod="a", model="sentiment_zh", version="2"}: 0+1000x20
    wenliu_live_labels_total{pod="a", model="sentiment_zh", version="2", label="a"}: 0+0x20
    wenliu_live_confidence_count{pod="a", model="sentiment_zh", version="2"}: 0+1000x20
    wenliu_live_confidence_sum{pod="a", model="sentiment_zh", version="2"}: 0+900x20
a shipped model has other shares, and is unsure:
  fires: [WenliuConfidenceDrift]
  series:
    wenliu_messages_total{pod="a"}: 0+1000x20
    wenliu_validation_share{pod="a", model="sentiment_zh", version="1", label="a"}: 0.3x20
    wenliu_validation_confidence{pod="a", model="sentiment_zh", version="1"}: 0.9x20
    wenliu_live_texts_total{pod="a", model="sentiment_zh", version="1"}: 0+1000x20
    wenliu_live_labels_total{pod="a", model="sentiment_zh", version="1", label="a"}: 0+900x20
    wenliu_live_confidence_count{pod="a", model="sentiment_zh", version="1"}: 0+1000x20
    wenliu_live_confidence_sum{pod="a", model="sentiment_zh", version="1"}: 0+700x20
too few texts to show drift:
  fires: []
  series:
    wenliu_messages_total{pod="a"}: 0+10x20
    wenliu_validation_share{pod="a", model="intent_zh", version="1", label="a"}: 0.3x20
    wenliu_validation_confidence{pod="a", model="intent_zh", version="1"}: 0.9x20
    wenliu_live_texts_total{pod="a", model="intent_zh", version="1"}: 0+10x20
    wenliu_live_labels_total{pod="a", model="intent_zh", version="1", label="a"}: 0+9x20
    wenliu_live_confidence_count{pod="a", model="intent_zh", version="1"}: 0+10x20
    wenliu_live_confidence_sum{pod="a", model="intent_zh", version="1"}: 0+5x20
