# Prometheus rules for kdedup. A process with several jobs labels each series with its group.
# One with a single job does not, and is taken to be scraped as a Prometheus job of its own.
groups:
  - name: kdedup
    rules:
      - alert: KdedupJobFailed
        expr: kdedup_job_failed > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} has stopped on {{ $labels.instance }}, whose other jobs go on. The log says why; mend that, and restart the process."
      - alert: KdedupStalled
        expr: kdedup_stalled_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.group $labels.job }} on {{ $labels.instance }} has work and does none. Its log says what it waits for."
      - alert: KdedupNotCommitting
        expr: sum by (job, group) (kdedup_lag_offsets) > 0 and sum by (job, group) (rate(kdedup_records_read_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.group $labels.job }} has unread input and delivers nothing: a lane is replaying or gone, or a producer's transaction is open."
      - alert: KdedupFallingBehind
        expr: sum by (job, group) (kdedup_lag_offsets) > 60 * sum by (job, group) (rate(kdedup_records_read_total[10m])) and sum by (job, group) (deriv(kdedup_lag_offsets[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.group $labels.job }} is over a minute behind, and that is growing. Add members."
      - alert: KdedupLateRecords
        expr: sum by (job, group) (increase(kdedup_late_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.group $labels.job }} forwarded records whose originals it may have forgotten. Widen the window."
      - alert: KdedupPossibleRepeats
        expr: sum by (job, group) (increase(kdedup_unsure_total[15m]) + increase(kdedup_unexpected_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The output of {{ or $labels.group $labels.job }} may hold repeats, or another producer's records. Run kdedup verify."
      - alert: KdedupRecordsWithoutID
        expr: sum by (job, group) (rate(kdedup_no_id_total[15m])) > 0.01 * sum by (job, group) (rate(kdedup_records_read_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the records of {{ or $labels.group $labels.job }} have no id, and are not compared. A producer may have changed."
      - alert: KdedupOverusedID
        expr: sum by (job, group) (increase(kdedup_overused_ids_total[1h])) > 0 or sum by (job, group) (increase(kdedup_no_id_total{reason="overused"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Many different events of {{ or $labels.group $labels.job }} have one id, and the first of them were dropped. kdedup status names it; mend the producer, and repair."
      - alert: KdedupInputTruncated
        expr: sum by (job, group) (increase(kdedup_input_truncations_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The input of {{ or $labels.group $labels.job }} has lost acknowledged records, as after an unclean leader election. The log says where."
      - alert: KdedupDropsMostRecords
        expr: sum by (job, group) (rate(kdedup_records_total{outcome="dropped"}[15m])) > 0.5 * sum by (job, group) (rate(kdedup_records_read_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.group $labels.job }} drops over half of its input. Unless a producer is replaying, the id may no longer name an event."
      - alert: KdedupDeadLetters
        expr: sum by (job, group) (increase(kdedup_records_total{outcome="dead_lettered"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.group $labels.job }} has set records aside as dead letters."
      - alert: KdedupKeepsRecovering
        expr: increase(kdedup_recoveries_total[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.group $labels.job }} on {{ $labels.instance }} keeps dropping uncommitted work. Nothing is lost; its log gives the cause."
