# For `promtool test rules`: an hour of samples, a minute apart, and the alerts that fire near its end.
rule_files: [../helm/files/alerts.yaml]
tests:
  - name: healthy, with old trouble
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_ready{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_dimension_stopped{job="dimstream"}', values: 0x60}
      - {series: 'dimstream_lag_records{job="dimstream"}', values: 500x60}
      - {series: 'dimstream_records_total{job="dimstream"}', values: 0+1000x60}
      - {series: 'dimstream_aborts_total{job="dimstream"}', values: 3x60}
      - {series: 'dimstream_dead_letters_total{job="dimstream"}', values: 7x60}
      - {series: 'dimstream_latency_seconds_bucket{job="dimstream", le="1"}', values: 0+100x60}
      - {series: 'dimstream_latency_seconds_bucket{job="dimstream", le="+Inf"}', values: 0+100x60}
      - {series: 'dimstream_sink_retries_total{job="dimstream"}', values: 2x60}
      - {series: 'dimstream_sink_lag_records{job="dimstream"}', values: 500x60}
      - {series: 'dimstream_sink_rows_total{job="dimstream", outcome="refused"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: idle, with a transaction marker as its lag
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_lag_records{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_records_total{job="dimstream"}', values: 9x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: gone
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="DimstreamDown"}', value: 1}

  - name: stopped
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_dimension_stopped{job="dimstream"}', values: 0x48 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="DimstreamDimensionStopped"}', value: 1}

  - name: stuck
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_ready{job="dimstream"}', values: 0x60}
      - {series: 'dimstream_lag_records{job="dimstream"}', values: 500x60}
      - {series: 'dimstream_records_total{job="dimstream"}', values: 9x60}
      - {series: 'dimstream_aborts_total{job="dimstream"}', values: 0+5x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="DimstreamNotReady"}', value: 1}
          - {labels: '{alertname="DimstreamStalled"}', value: 1}
          - {labels: '{alertname="DimstreamAborting"}', value: 1}

  - name: overloaded
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_lag_records{job="dimstream"}', values: 0+10000x60}
      - {series: 'dimstream_records_total{job="dimstream"}', values: 0+1000x60}
      - {series: 'dimstream_latency_seconds_bucket{job="dimstream", le="60"}', values: 0x60}
      - {series: 'dimstream_latency_seconds_bucket{job="dimstream", le="600"}', values: 0+100x60}
      - {series: 'dimstream_latency_seconds_bucket{job="dimstream", le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="DimstreamFallingBehind"}', value: 1}
          - {labels: '{alertname="DimstreamSlow"}', value: 1}

  - name: the first dead letter of its code
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_dead_letters_total{job="dimstream"}', values: _x45 1x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="DimstreamDeadLetters"}', value: 1}

  - name: a sink in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="dimstream"}', values: 1x60}
      - {series: 'dimstream_sink_retries_total{job="dimstream"}', values: 0+2x60}
      - {series: 'dimstream_sink_lag_records{job="dimstream"}', values: 200000x60}
      - {series: 'dimstream_sink_rows_total{job="dimstream", outcome="refused"}', values: 0x45 1x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="DimstreamSinkFailing"}', value: 1}
          - {labels: '{alertname="DimstreamSinkBehind"}', value: 1}
          - {labels: '{alertname="DimstreamSinkRefusedRows"}', value: 1}
