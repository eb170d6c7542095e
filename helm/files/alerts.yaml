# A Prometheus rule file for a scrape job named `dimstream`. The chart puts its own job and namespace in the selectors.
groups:
  - name: dimstream
    rules:
      - alert: DimstreamDown
        expr: up{job="dimstream"} == 0 or absent(up{job="dimstream"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: dimstream cannot be scraped. If it keeps exiting, the last line of its log says why.
      - alert: DimstreamDimensionStopped
        expr: max by (namespace, job, dimension) (dimstream_dimension_stopped{job="dimstream"}) == 1
        labels: {severity: critical}
        annotations:
          summary: Dimension {{ $labels.dimension }} has stopped. The log and the status page give the remedy.
      - alert: DimstreamStalled
        expr: >-
          max by (namespace, job, dimension) (min_over_time(dimstream_lag_records{job="dimstream"}[5m])) > 100
          and sum by (namespace, job, dimension) (rate(dimstream_records_total{job="dimstream"}[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Dimension {{ $labels.dimension }} has input waiting and commits none. Check Kafka and the registry.
      - alert: DimstreamFallingBehind
        expr: >-
          max by (namespace, job, dimension) (dimstream_lag_records{job="dimstream"}) > 100000
          and max by (namespace, job, dimension) (deriv(dimstream_lag_records{job="dimstream"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The lag of dimension {{ $labels.dimension }} keeps growing. Add workers or replicas.
      - alert: DimstreamSlow
        expr: >-
          histogram_quantile(0.5,
            sum by (namespace, job, dimension, le) (rate(dimstream_latency_seconds_bucket{job="dimstream"}[5m]))) > 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Changes to dimension {{ $labels.dimension }} take more than a minute to come out.
      - alert: DimstreamDeadLetters
        # A code's series appears with its first dead letter, which `increase` alone would miss.
        expr: >-
          sum by (namespace, job, dimension, code) (
            increase(dimstream_dead_letters_total{job="dimstream"}[15m]) > 0
            or (dimstream_dead_letters_total{job="dimstream"} unless dimstream_dead_letters_total{job="dimstream"} offset 15m))
        labels: {severity: warning}
        annotations:
          summary: Dimension {{ $labels.dimension }} has new {{ $labels.code }} dead letters. See `dimstream dead-letters list`.
      - alert: DimstreamNotReady
        expr: dimstream_ready{job="dimstream"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is still joining the group, restoring, or waiting for a source topic."
      - alert: DimstreamAborting
        expr: increase(dimstream_aborts_total{job="dimstream"}[10m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps giving up transactions. Look for failing brokers or constant rebalances."
      - alert: DimstreamSinkFailing
        expr: increase(dimstream_sink_retries_total{job="dimstream"}[5m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The sink of dimension {{ $labels.dimension }} keeps starting again. Its log has the cause.
      - alert: DimstreamSinkBehind
        expr: min_over_time(dimstream_sink_lag_records{job="dimstream"}[15m]) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The table of dimension {{ $labels.dimension }} stays far behind its events.
      - alert: DimstreamSinkRefusedRows
        expr: increase(dimstream_sink_rows_total{job="dimstream", outcome="refused"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The database has refused rows of dimension {{ $labels.dimension }}, so its table is incomplete.
