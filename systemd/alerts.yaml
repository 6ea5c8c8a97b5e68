# Prometheus alert rules for cassmaskd.
groups:
  - name: cassmask
    rules:
      - alert: CassmaskAbsent
        expr: absent(cassmask_config_ok)
        for: 10m
        annotations:
          summary: cassmaskd is not being scraped
      - alert: CassmaskNotMasked
        expr: time() - cassmask_job_last_success_timestamp_seconds > 26 * 3600
        annotations:
          summary: "No run of {{ $labels.name }} has left every table masked for 26 hours"
      - alert: CassmaskInterrupted
        expr: cassmask_run_state{state="interrupted"} == 1
        for: 10m
        annotations:
          summary: "A run of {{ $labels.name }} is interrupted, and a table may be incomplete; see cassmaskctl status"
      - alert: CassmaskFailed
        expr: cassmask_run_state{state="failed"} == 1
        annotations:
          summary: "The last run of {{ $labels.name }} failed; see cassmaskctl status"
      - alert: CassmaskDenylistOutOfStep
        expr: cassmask_denylist_nodes_out_of_step > 0
        for: 2m
        annotations:
          summary: "The denylist is not in force on every node of {{ $labels.cluster }}"
      - alert: CassmaskDenylistOff
        expr: cassmask_denylist_nodes_off > 0
        for: 5m
        annotations:
          summary: "The denylist is switched off on a node of {{ $labels.cluster }}; see cassmaskctl status"
      - alert: CassmaskDenylistNoQuorum
        expr: cassmask_denylist_no_quorum == 1
        for: 5m
        annotations:
          summary: "The denylist of {{ $labels.cluster }} cannot be read, so no partition can be blocked"
      - alert: CassmaskDenylistJmxFailing
        expr: cassmask_denylist_nodes_jmx_failing > 0
        for: 10m
        annotations:
          summary: "JMX is broken or read-only on a node of {{ $labels.cluster }}; see cassmaskctl status"
      - alert: CassmaskDenylistBlockOverdue
        expr: cassmask_denylist_overdue_blocks > 0
        for: 5m
        annotations:
          summary: "A timed block in {{ $labels.cluster }} has run out and is not lifted; see cassmaskctl status"
      - alert: CassmaskBadConfiguration
        expr: cassmask_config_ok == 0
        for: 15m
        annotations:
          summary: The configuration or a ruleset has errors; see cassmaskctl status
