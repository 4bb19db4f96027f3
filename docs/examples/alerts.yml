# Alert rules for `streameval follow --prometheus`. List this file under rule_files in
# prometheus.yml, and change the bounds to suit your traffic.
groups:
  - name: streameval
    rules:
      - alert: ModelQualityFell
        expr: streameval_alarm{alarm!="drift"} == 1
        annotations:
          summary: "{{ $labels.alarm }} no longer holds in {{ $labels.scope }} {{ $labels.key }}"
      # This needs --alarm drift, which allows for chance and for the size of the windows.
      - alert: PredictionsDrifted
        expr: streameval_alarm{alarm="drift"} == 1
        annotations:
          summary: "The predictions have drifted in {{ $labels.scope }} {{ $labels.key }}"
      # A fixed limit on the PSI needs no alarm, but small windows would pass it by chance.
      - alert: HighPSI
        expr: >
          streameval_drift{measure=~".*_psi"} > 0.25
          and ignoring (measure) streameval_drift{measure="rows"} >= 1000
        for: 15m
        annotations:
          summary: "{{ $labels.measure }} is over 0.25 in {{ $labels.scope }} {{ $labels.key }}"
      # If true labels stop coming, assumed labels take their place, and the metrics mislead.
      - alert: LabelsHaveStopped
        expr: >
          delta(streameval_labelling{scope="all", measure="labelled"}[6h]) == 0
          and ignoring (measure)
          delta(streameval_labelling{scope="all", measure="predictions"}[6h]) > 0
        for: 1h
        annotations:
          summary: Predictions come, but no labels
      - alert: SourceCannotBeRead
        expr: streameval_source_up == 0
        for: 5m
        annotations:
          summary: "The {{ $labels.source }} cannot be read"
      # A gap lasts until the rows turn up, or the follower is started with --accept-gaps.
      - alert: LogHasGaps
        expr: streameval_log_gaps{accepted="false"} > 0
        for: 5m
        annotations:
          summary: Rows may be missing, so no gate or alarm can pass
      - alert: FollowerIsBehind
        expr: streameval_read_lag_bytes > 1e8 or streameval_read_lag_records > 1e6
        for: 15m
        annotations:
          summary: "It is falling behind the {{ $labels.source }}"
      - alert: ManyBadRows
        expr: >
          sum without (cause) (rate(streameval_skipped_rows_total[1h]))
          > 0.01 * rate(streameval_rows_total[1h])
        for: 15m
        annotations:
          summary: Over 1% of the rows are skipped
