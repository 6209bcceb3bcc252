# Example Prometheus rules for a job named `remit`. The thresholds are starting points.
groups:
  - name: remit
    rules:
      - alert: RemitNodeDown
        expr: up{job="remit"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: RemitRunsQueueing
        expr: remit_queued_runs > 500
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Runs wait for a sandbox on {{ $labels.instance }}; a project with a full queue gets 429"

      - alert: RemitRunsFailing
        expr: >
          sum by (project, agent) (increase(remit_runs_total{outcome="failed"}[15m]))
          / sum by (project, agent) (increase(remit_runs_total[15m])) > 0.1
          and sum by (project, agent) (increase(remit_runs_total[15m])) >= 20
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "More than a tenth of the runs of {{ $labels.project }}/{{ $labels.agent }} fail"

      - alert: RemitRunsSlow
        expr: histogram_quantile(0.95, sum by (project, agent, le) (rate(remit_run_duration_seconds_bucket[15m]))) > 120
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "One in twenty runs of {{ $labels.project }}/{{ $labels.agent }} takes over two minutes"

      - alert: RemitCallsDenied
        expr: sum by (project, agent) (increase(remit_calls_total{status="denied"}[10m])) > 50
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }}/{{ $labels.agent }} keeps attempting what it may not do"

      - alert: RemitEffectUnknown
        expr: sum by (project, agent) (increase(remit_calls_total{status="unknown"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "An effect of {{ $labels.project }}/{{ $labels.agent }} may or may not have happened; see `remit decisions`"

      - alert: RemitSpendHigh
        expr: sum by (project, cost_center) (increase(remit_spend_usd_total[1h])) > 50
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} spent {{ $value | printf \"%.0f\" }} dollars in an hour"

      - alert: RemitWebhookFailing
        expr: >
          sum by (webhook) (increase(remit_webhook_attempts_total{result="failed"}[1h])) > 0
          unless sum by (webhook) (increase(remit_webhook_attempts_total{result="delivered"}[1h])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The webhook {{ $labels.webhook }} accepts nothing; a delivery is dropped after 22 hours"

      - alert: RemitSpansLost
        expr: increase(remit_trace_losses_total[10m]) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} cannot export all of its spans"
