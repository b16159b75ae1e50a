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
