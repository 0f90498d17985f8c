# Run with: promtool test rules examples/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'hookwall_store_up', values: 0x90}
      - {series: 'hookwall_store_losses', values: 0x80 1x10}
      - {series: 'hookwall_store_volatile', values: 1x90}
      - {series: 'hookwall_events_dropped_total', values: 0+1x90}
      - {series: 'hookwall_notify_failures_total', values: 0+1x90}

      - {series: 'hookwall_requests_total{endpoint="ill",result="refused",code="unavailable"}', values: 0x85 1x5}
      - {series: 'hookwall_requests_total{endpoint="locked",result="refused",code="invalid_signature"}', values: 0+1x90}
      - {series: 'hookwall_requests_total{endpoint="ill",result="failed",code="backend_failed"}', values: 0+2x90}
      - {series: 'hookwall_requests_total{endpoint="ill",result="delivered"}', values: 5x90}
      - {series: 'hookwall_receipt_failures_total{endpoint="ill"}', values: 0+1x90}
      - {series: 'hookwall_queue_dead{endpoint="ill"}', values: 1x90}
      - {series: 'hookwall_queue_oldest_age_seconds{endpoint="ill"}', values: 0+60x90}
      - {series: 'hookwall_secret_last_used_timestamp_seconds{endpoint="ill",slot="current"}', values: 1x90}
      - {series: 'hookwall_secret_expiry_timestamp_seconds{endpoint="ill",slot="current"}', values: 90000x90}

      - {series: 'hookwall_requests_total{endpoint="well",result="refused",code="unavailable"}', values: 7x90}
      - {series: 'hookwall_requests_total{endpoint="well",result="refused",code="invalid_signature"}', values: 0+1x90}
      - {series: 'hookwall_requests_total{endpoint="well",result="failed",code="backend_failed"}', values: 0+1x90}
      - {series: 'hookwall_requests_total{endpoint="well",result="delivered"}', values: 0+9x90}
      - {series: 'hookwall_receipt_failures_total{endpoint="well"}', values: 0x90}
      - {series: 'hookwall_queue_dead{endpoint="well"}', values: 0x90}
      - {series: 'hookwall_queue_oldest_age_seconds{endpoint="well"}', values: 600x90}
      - {series: 'hookwall_secret_last_used_timestamp_seconds{endpoint="well",slot="current"}', values: 0+60x90}
      - {series: 'hookwall_secret_expiry_timestamp_seconds{endpoint="well",slot="current"}', values: 9000000x90}
    promql_expr_test:
      - expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="HookwallStoreDown"}', value: 1}
          - {labels: '{alertname="HookwallStoreLoss"}', value: 1}
          - {labels: '{alertname="HookwallStoreVolatile"}', value: 1}
          - {labels: '{alertname="HookwallEventsDropped"}', value: 1}
          - {labels: '{alertname="HookwallNotifyFailing"}', value: 1}
          - {labels: '{alertname="HookwallTurningDeliveriesAway",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallDeadLetters",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallBacklog",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallApplicationFailing",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallOnlyBadSignatures",endpoint="locked"}', value: 1}
          - {labels: '{alertname="HookwallSecretInUseExpires",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallReceiptsLost",endpoint="ill"}', value: 1}
