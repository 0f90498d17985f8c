# Prometheus alert rules for Hookwall. docs/monitoring.md explains the metrics.
groups:
  - name: hookwall
    rules:
      - alert: HookwallStoreDown
        expr: hookwall_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Hookwall's store has failed, and new deliveries get 503
          description: Run `caddy hookwall status` for the cause. A full disk is the usual one.

      - alert: HookwallStoreLoss
        expr: hookwall_store_losses > 0
        labels: {severity: critical}
        annotations:
          summary: Hookwall's store was damaged, removed, replaced or emptied
          description: Run `caddy hookwall status` for what was lost, and `caddy hookwall acknowledge` once that is resent.

      - alert: HookwallStoreVolatile
        expr: hookwall_store_volatile == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A restart of Hookwall's store may lose queued deliveries, so they get no 202
          description: Run `caddy hookwall status` for the setting at fault.

      - alert: HookwallTurningDeliveriesAway
        expr: sum without (result) (increase(hookwall_requests_total{code=~"unavailable|unknown_scheme|sanitizer_failed"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.endpoint }} answers {{ $labels.code }}"
          description: Run `caddy hookwall refusals` for the cause, such as a full queue. Not every sender retries.

      - alert: HookwallDeadLetters
        expr: hookwall_queue_dead > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.endpoint }} has dead letters: {{ $value }}"
          description: Mend the application, then replay or drop them with `caddy hookwall deliveries`.

      - alert: HookwallBacklog
        expr: hookwall_queue_oldest_age_seconds > 15 * 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A delivery to {{ $labels.endpoint }} has waited {{ $value | humanizeDuration }}"
          description: The application is down or refuses it, or the queue is paused.

      - alert: HookwallApplicationFailing
        expr: |
          sum without (result, code) (rate(hookwall_requests_total{result="failed"}[15m]))
            / sum without (result, code) (rate(hookwall_requests_total{result=~"failed|delivered"}[15m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The application fails most inline deliveries to {{ $labels.endpoint }}"
          description: Only the sender's retries will bring them back.

      # Strangers cause bad signatures too, so this waits until no good one comes.
      - alert: HookwallOnlyBadSignatures
        expr: |
          sum without (result, code) (increase(hookwall_requests_total{code=~"invalid_signature|stale_timestamp"}[1h])) > 3
            unless sum without (result, code) (increase(hookwall_requests_total{result=~"delivered|queued|duplicate|ignored|failed"}[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.endpoint }} has refused every signature for an hour"
          description: The secret may have changed, or the clock may be wrong. Run `caddy hookwall refusals`.

      - alert: HookwallSecretInUseExpires
        expr: |
          (0 < hookwall_secret_expiry_timestamp_seconds - time() < 7 * 86400)
            and time() - hookwall_secret_last_used_timestamp_seconds < 86400
        labels: {severity: warning}
        annotations:
          summary: "Slot {{ $labels.slot }} of {{ $labels.endpoint }} is in use, and expires in {{ $value | humanizeDuration }}"
          description: Move the sender to the new secret, or put off `until`.

      - alert: HookwallReceiptsLost
        expr: increase(hookwall_receipt_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Receipts of {{ $labels.endpoint }} were not stored"
          description: The application may get those deliveries again.

      - alert: HookwallEventsDropped
        expr: increase(hookwall_events_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A handler of Hookwall's events cannot keep up
          description: Deliveries are not affected, but the handler has missed some events.

      - alert: HookwallNotifyFailing
        expr: increase(hookwall_notify_failures_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Hookwall cannot post to its notify URL
          description: Caddy's log gives the cause.
