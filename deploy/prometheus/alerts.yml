# docs/deploy.md says how the limits on score drift, staleness and wear were measured.
groups:
  - name: isowatch-assets
    rules:
      - alert: IsowatchAlarm
        expr: isowatch_alarm_cause{priority="high"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.asset }} has a {{ $labels.kind }} alarm{{ with $labels.cause }} on {{ . }}{{ end }}. Its page says why."

      - alert: IsowatchScoreDrift
        expr: isowatch_score_drift > 0.2
        for: 1d
        labels: { severity: info }
        annotations:
          summary: "The scores of {{ $labels.asset }} no longer look like those of its training data."

      # A call that gets no worse drops to low priority after three days. This keeps its machine in sight.
      - alert: IsowatchWear
        expr: isowatch_wear > 2 and on (job, instance, asset) isowatch_alarm_active{kind="drift"} == 1
        for: 3d
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.asset }} has been far from its healthy state for three days."

      - alert: IsowatchModelStale
        expr: isowatch_model_staleness > 2 unless isowatch_asset_silent == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.asset }} is overdue for retraining."

      # In an outage, the next rule speaks for all the assets.
      - alert: IsowatchAssetSilent
        expr: isowatch_asset_silent == 1 unless on (job, instance) isowatch_outage_assets > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.asset }} has stopped sending."

      - alert: IsowatchOutage
        expr: isowatch_outage_assets > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} assets fell silent together. Check their gateway."

  - name: isowatch-service
    rules:
      # A target is known by its job's name or by having answered, since Kubernetes names jobs itself.
      - alert: IsowatchDown
        expr: >
          up == 0 and on (job, instance) (up{job="isowatch"} or last_over_time(isowatch_build_info[1d]))
          or on () absent(isowatch_build_info)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "isowatch does not answer, so nothing watches its assets."

      - alert: IsowatchBrokerLost
        expr: isowatch_broker_connected == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost its broker. Its log names the cause."

      # A broker may grant a subscription and deliver nothing, for want of rights or of a matching topic.
      - alert: IsowatchHearsNothing
        expr: increase(isowatch_messages_received_total[1h]) == 0 and isowatch_broker_connected == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is connected but hears nothing. Check its topics and its rights at the broker."

      - alert: IsowatchRejections
        expr: >
          sum without (reason) (rate(isowatch_messages_rejected_total[5m]))
          / rate(isowatch_messages_received_total[5m]) > 0.01
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} rejects {{ $value | humanizePercentage }} of its messages. Its page says why."

      - alert: IsowatchBacklog
        expr: isowatch_lag_seconds > 30
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind. The broker drops readings once its queue is full."

      - alert: IsowatchOutputsDropped
        expr: increase(isowatch_outputs_dropped_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Outputs of {{ $labels.instance }} did not reach the broker ({{ $labels.reason }}). Its log names the cause."

      - alert: IsowatchNotSaving
        expr: isowatch_state_writable == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot save its state. Check its disk."

      - alert: IsowatchCaution
        expr: isowatch_caution == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} needs attention ({{ $labels.about }}). Its page says why."
