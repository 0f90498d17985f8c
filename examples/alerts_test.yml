# Run with: promtool test rules examples/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'hookwall_incidents{instance="a",type="store_failed"}', values: 1x90}
      - {series: 'hookwall_incidents{instance="a",type="history_failed"}', values: 0x90}
      - {series: 'hookwall_incidents{instance="a",endpoint="ill",type="refused"}', values: 1x90}
      - {series: 'hookwall_incidents{instance="b",endpoint="ill",type="refused"}', values: 1x90}
      - {series: 'hookwall_incidents{instance="a",endpoint="ill",type="backlog"}', values: 1x90}
      - {series: 'hookwall_events_dropped_total', values: 0+1x90}
      - {series: 'hookwall_notify_failures_total', values: 0+1x90}

      - {series: 'hookwall_requests_total{endpoint="ill",result="refused",code="unavailable"}', values: 0x85 1x5}
      - {series: 'hookwall_requests_total{endpoint="ill",result="failed",code="backend_failed"}', values: 0+2x90}
      - {series: 'hookwall_requests_total{endpoint="ill",result="delivered"}', values: 5x90}
      - {series: 'hookwall_receipt_failures_total{endpoint="ill"}', values: 0+1x90}

      - {series: 'hookwall_requests_total{endpoint="well",result="refused",code="unavailable"}', values: 7x90}
      - {series: 'hookwall_requests_total{endpoint="well",result="failed",code="backend_failed"}', values: 0+1x90}
      - {series: 'hookwall_requests_total{endpoint="well",result="delivered"}', values: 0+9x90}
      - {series: 'hookwall_receipt_failures_total{endpoint="well"}', values: 0x90}
    promql_expr_test:
      - expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="HookwallIncident"}', value: 1}
          - {labels: '{alertname="HookwallIncident",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallWarning",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallEventsDropped"}', value: 1}
          - {labels: '{alertname="HookwallNotifyFailing"}', value: 1}
          - {labels: '{alertname="HookwallTurningDeliveriesAway",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallApplicationFailing",endpoint="ill"}', value: 1}
          - {labels: '{alertname="HookwallReceiptsLost",endpoint="ill"}', value: 1}
