rule_files: [../../docs/examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'streameval_alarm{alarm="recall>=0.9", scope="group", key="south"}', values: _x60 1x600 }
      - { series: 'streameval_labelling{scope="all", measure="labelled"}', values: 0+5x60 300x600 }
      - { series: 'streameval_labelling{scope="all", measure="predictions"}', values: 0+9x660 }
      - { series: 'streameval_read_lag_bytes{source="labels"}', values: 0x60 200000000x600 }
      - { series: 'streameval_source_up{source="labels"}', values: 1x60 0x600 }
      - { series: 'streameval_log_gaps{accepted="false"}', values: 0x60 1x60 0x540 }
      - { series: 'streameval_log_gaps{accepted="true"}', values: 0x121 1x540 }
      - { series: streameval_rows_total, values: 0+100x660 }
      - { series: 'streameval_skipped_rows_total{cause="malformed"}', values: 0x60 0+5x600 }
      - { series: 'streameval_alarm{alarm="drift", scope="group", key="north"}', values: _x60 1x600 }
      - { series: 'streameval_drift{scope="group", key="north", measure="score_psi"}', values: 0.01x60 0.4x600 }
      - { series: 'streameval_drift{scope="group", key="north", measure="rows"}', values: 5000x660 }
      - { series: 'streameval_drift{scope="group", key="tiny", measure="score_psi"}', values: 0.9x660 }
      - { series: 'streameval_drift{scope="group", key="tiny", measure="rows"}', values: 20x660 }
    alert_rule_test:
      - { eval_time: 50m, alertname: PredictionsDrifted }
      - eval_time: 10h
        alertname: PredictionsDrifted
        exp_alerts:
          - exp_labels: { alarm: drift, scope: group, key: north }
            exp_annotations: { summary: The predictions have drifted in group north }
      - { eval_time: 70m, alertname: HighPSI }
      - eval_time: 10h
        alertname: HighPSI
        exp_alerts:
          - exp_labels: { scope: group, key: north, measure: score_psi }
            exp_annotations: { summary: score_psi is over 0.25 in group north }
      - { eval_time: 50m, alertname: LogHasGaps }
      - eval_time: 90m
        alertname: LogHasGaps
        exp_alerts:
          - exp_labels: { accepted: "false" }
            exp_annotations: { summary: "Rows may be missing, so no gate or alarm can pass" }
      - { eval_time: 10h, alertname: LogHasGaps }
      - { eval_time: 50m, alertname: ModelQualityFell }
      - { eval_time: 5h, alertname: LabelsHaveStopped }
      - { eval_time: 70m, alertname: FollowerIsBehind }
      - { eval_time: 50m, alertname: ManyBadRows }
      - { eval_time: 63m, alertname: SourceCannotBeRead }
      - eval_time: 10h
        alertname: SourceCannotBeRead
        exp_alerts:
          - exp_labels: { source: labels }
            exp_annotations: { summary: The labels cannot be read }
      - eval_time: 10h
        alertname: ModelQualityFell
        exp_alerts:
          - exp_labels: { alarm: recall>=0.9, scope: group, key: south }
            exp_annotations: { summary: recall>=0.9 no longer holds in group south }
      - eval_time: 10h
        alertname: LabelsHaveStopped
        exp_alerts:
          - exp_labels: { scope: all, measure: labelled }
            exp_annotations: { summary: "Predictions come, but no labels" }
      - eval_time: 10h
        alertname: FollowerIsBehind
        exp_alerts:
          - exp_labels: { source: labels }
            exp_annotations: { summary: It is falling behind the labels }
      - eval_time: 10h
        alertname: ManyBadRows
        exp_alerts:
          - exp_annotations: { summary: Over 1% of the rows are skipped }
