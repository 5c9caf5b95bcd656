# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a call is passed on at once with its cause, and an alarm of low priority beside it is not
    interval: 1m
    input_series:
      - { series: 'isowatch_alarm_cause{asset="pump",kind="process",priority="high",cause="flow"}', values: _ _ 1 }
      - { series: 'isowatch_alarm_cause{asset="pump",kind="drift",priority="low",cause="heat"}', values: 1 1 1 }
      - { series: 'isowatch_alarm_cause{asset="fan",kind="sensor",priority="high"}', values: _ _ 1 }
    alert_rule_test:
      - { alertname: IsowatchAlarm, eval_time: 1m, exp_alerts: [] }
      - alertname: IsowatchAlarm
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, asset: pump, kind: process, priority: high, cause: flow }
            exp_annotations:
              summary: pump has a process alarm on flow. Its page says why.
          - exp_labels: { severity: warning, asset: fan, kind: sensor, priority: high }
            exp_annotations:
              summary: fan has a sensor alarm. Its page says why.

  - name: lasting score drift fires, a passing or a slight one does not
    interval: 5m
    input_series:
      - { series: 'isowatch_score_drift{asset="pump"}', values: 0.25x320 }
      - { series: 'isowatch_score_drift{asset="fan"}', values: 0.25x100 0.01x220 }
      - { series: 'isowatch_score_drift{asset="oven"}', values: 0.15x320 }
    alert_rule_test:
      - { alertname: IsowatchScoreDrift, eval_time: 23h, exp_alerts: [] }
      - alertname: IsowatchScoreDrift
        eval_time: 25h
        exp_alerts:
          - exp_labels: { severity: info, asset: pump }
            exp_annotations:
              summary: The scores of pump no longer look like those of its training data.

  - name: lasting wear fires, unless its asset is shelved
    interval: 5m
    input_series:
      - { series: 'isowatch_wear{asset="pump"}', values: 3x900 }
      - { series: 'isowatch_wear{asset="fan"}', values: 3x900 }
      - { series: 'isowatch_alarm_active{asset="pump",kind="drift"}', values: 1x900 }
      - { series: 'isowatch_alarm_active{asset="fan",kind="drift"}', values: 0x900 }
    alert_rule_test:
      - { alertname: IsowatchWear, eval_time: 71h, exp_alerts: [] }
      - alertname: IsowatchWear
        eval_time: 73h
        exp_alerts:
          - exp_labels: { severity: info, asset: pump }
            exp_annotations:
              summary: pump has been far from its healthy state for three days.

  - name: a stale model fires, unless its asset is silent
    interval: 1m
    input_series:
      - { series: 'isowatch_model_staleness{asset="pump"}', values: 9x40 }
      - { series: 'isowatch_model_staleness{asset="fan"}', values: 9x40 }
      - { series: 'isowatch_model_staleness{asset="oven"}', values: 1x40 }
      - { series: 'isowatch_asset_silent{asset="fan"}', values: 1x40 }
    alert_rule_test:
      - { alertname: IsowatchModelStale, eval_time: 29m, exp_alerts: [] }
      - alertname: IsowatchModelStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, asset: pump }
            exp_annotations:
              summary: pump is overdue for retraining.

  - name: a silent asset fires, unless it is part of an outage
    interval: 1m
    input_series:
      - { series: 'isowatch_asset_silent{instance="a",asset="pump"}', values: 1x10 }
      - { series: 'isowatch_asset_silent{instance="b",asset="fan"}', values: 1x10 }
      - { series: 'isowatch_outage_assets{instance="a"}', values: 0x10 }
      - { series: 'isowatch_outage_assets{instance="b"}', values: 40x10 }
    alert_rule_test:
      - { alertname: IsowatchAssetSilent, eval_time: 4m, exp_alerts: [] }
      - alertname: IsowatchAssetSilent
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, asset: pump }
            exp_annotations:
              summary: pump has stopped sending.

  - name: an outage is one alert
    interval: 1m
    input_series:
      - { series: 'isowatch_outage_assets{instance="a"}', values: 0 40x5 }
    alert_rule_test:
      - { alertname: IsowatchOutage, eval_time: 1m, exp_alerts: [] }
      - alertname: IsowatchOutage
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: 40 assets fell silent together. Check their gateway.

  - name: a service that does not answer
    interval: 1m
    input_series:
      - { series: 'up{job="isowatch",instance="a"}', values: 1 0x5 }
    alert_rule_test:
      - { alertname: IsowatchDown, eval_time: 2m, exp_alerts: [] }
      - alertname: IsowatchDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, job: isowatch, instance: a }
            exp_annotations:
              summary: isowatch does not answer, so nothing watches its assets.

  - name: under another job's name it fires only for a target that was isowatch
    interval: 1m
    input_series:
      - { series: 'up{job="pods",instance="a"}', values: 1x10 0x10 }
      - { series: 'up{job="pods",instance="b"}', values: 1x20 }
      - { series: 'up{job="pods",instance="other"}', values: 0x20 }
      - { series: 'isowatch_build_info{job="pods",instance="a"}', values: 1x10 stale }
      - { series: 'isowatch_build_info{job="pods",instance="b"}', values: 1x20 }
    alert_rule_test:
      - { alertname: IsowatchDown, eval_time: 10m, exp_alerts: [] }
      - alertname: IsowatchDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: pods, instance: a }
            exp_annotations:
              summary: isowatch does not answer, so nothing watches its assets.

  - name: no isowatch at all
    input_series: []
    alert_rule_test:
      - alertname: IsowatchDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: isowatch does not answer, so nothing watches its assets.

  - name: hearing nothing fires, unless the broker is lost
    interval: 1m
    input_series:
      - { series: 'isowatch_messages_received_total{instance="a"}', values: 0x50 }
      - { series: 'isowatch_messages_received_total{instance="b"}', values: 0x50 }
      - { series: 'isowatch_messages_received_total{instance="c"}', values: 0x5 1x45 }
      - { series: 'isowatch_broker_connected{instance="a"}', values: 1x50 }
      - { series: 'isowatch_broker_connected{instance="b"}', values: 0x50 }
      - { series: 'isowatch_broker_connected{instance="c"}', values: 1x50 }
    alert_rule_test:
      - { alertname: IsowatchHearsNothing, eval_time: 14m, exp_alerts: [] }
      - alertname: IsowatchHearsNothing
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a is connected but hears nothing. Check its topics and its rights at the broker.

  - name: a lost broker fires, a quick reconnection does not
    interval: 1m
    input_series:
      - { series: 'isowatch_broker_connected{instance="a"}', values: 1 0 1 0x5 }
    alert_rule_test:
      - { alertname: IsowatchBrokerLost, eval_time: 4m, exp_alerts: [] }
      - alertname: IsowatchBrokerLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a has lost its broker. Its log names the cause.

  - name: many rejections fire, a trickle does not
    interval: 1m
    input_series:
      - { series: 'isowatch_messages_received_total{instance="a"}', values: 0+1000x30 }
      - { series: 'isowatch_messages_rejected_total{instance="a",reason="malformed"}', values: 0+60x30 }
      - { series: 'isowatch_messages_rejected_total{instance="a",reason="too_large"}', values: 0+40x30 }
      - { series: 'isowatch_messages_received_total{instance="b"}', values: 0+1000x30 }
      - { series: 'isowatch_messages_rejected_total{instance="b",reason="malformed"}', values: 0+1x30 }
    alert_rule_test:
      - { alertname: IsowatchRejections, eval_time: 10m, exp_alerts: [] }
      - alertname: IsowatchRejections
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a rejects 10% of its messages. Its page says why.

  - name: a lasting backlog fires, catching up does not
    interval: 1m
    input_series:
      - { series: 'isowatch_lag_seconds{instance="a"}', values: 120x10 }
      - { series: 'isowatch_lag_seconds{instance="b"}', values: 120 60 0x8 }
    alert_rule_test:
      - { alertname: IsowatchBacklog, eval_time: 4m, exp_alerts: [] }
      - alertname: IsowatchBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a is 2m 0s behind. The broker drops readings once its queue is full.

  - name: a dropped output fires for a while
    interval: 1m
    input_series:
      - { series: 'isowatch_outputs_dropped_total{instance="a",reason="refused"}', values: 0x4 1x30 }
      - { series: 'isowatch_outputs_dropped_total{instance="a",reason="overflow"}', values: 0x35 }
    alert_rule_test:
      - alertname: IsowatchOutputsDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reason: refused }
            exp_annotations:
              summary: Outputs of a did not reach the broker (refused). Its log names the cause.
      - { alertname: IsowatchOutputsDropped, eval_time: 30m, exp_alerts: [] }

  - name: a full disk
    interval: 1m
    input_series:
      - { series: 'isowatch_state_writable{instance="a"}', values: 0x10 }
    alert_rule_test:
      - { alertname: IsowatchNotSaving, eval_time: 4m, exp_alerts: [] }
      - alertname: IsowatchNotSaving
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a cannot save its state. Check its disk.

  - name: a broker that drops messages
    interval: 1m
    input_series:
      - { series: 'isowatch_caution{instance="a",about="messages_dropped"}', values: 0x2 1x5 }
      - { series: 'isowatch_caution{instance="a",about="memory"}', values: 0x8 }
    alert_rule_test:
      - { alertname: IsowatchCaution, eval_time: 1m, exp_alerts: [] }
      - alertname: IsowatchCaution
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, about: messages_dropped }
            exp_annotations:
              summary: a needs attention (messages_dropped). Its page says why.
