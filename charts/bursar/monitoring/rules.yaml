# A plain Prometheus rule file. Sidecars' series need the label `namespace`, which a PodMonitor adds.
groups:
  - name: bursar-spend
    rules:
      - alert: BursarBudgetNearlySpent
        expr: max by (organization, budget) (bursar_budget_threshold_percent) > 0 < 100
        labels: {severity: info}
        annotations:
          summary: Budget {{ $labels.organization }}/{{ $labels.budget }} is past {{ $value }}% of its amount.
          runbook: See who is spending with `bursar top -n {{ $labels.organization }}`; slow them or raise the amount.
      - alert: BursarBudgetExhausted
        expr: max by (organization, budget, action) (bursar_budget_threshold_percent) == 100
        labels: {severity: warning}
        annotations:
          summary: Budget {{ $labels.organization }}/{{ $labels.budget }} is exhausted; its action is {{ $labels.action }}.
          runbook: Find the cause with `bursar report -n {{ $labels.organization }} --by workload`; raise the amount or wait for the reset.
      - alert: BursarClusterBudgetNearlySpent
        expr: max by (budget) (bursar_cluster_budget_threshold_percent{action="Block"}) > 0 < 100 or max by (budget) (bursar_cluster_budget_threshold_percent{action="Warn"}) > 0
        labels: {severity: warning}
        annotations:
          summary: ClusterBudget {{ $labels.budget }} is past {{ $value }}% of its amount.
          runbook: See who is spending with `bursar top`; slow them or raise the amount.
      - alert: BursarClusterBudgetExhausted
        expr: max by (budget) (bursar_cluster_budget_threshold_percent{action="Block"}) == 100
        labels: {severity: critical}
        annotations:
          summary: ClusterBudget {{ $labels.budget }} is exhausted, which blocks paid requests in every namespace that it selects.
          runbook: Find the cause with `bursar report --by organization,workload`, then `kubectl edit clusterbudget {{ $labels.budget }}`.
      - alert: BursarWalletRunningOut
        # The balance is at most three times the spend of the last 24 hours.
        expr: |
          max by (organization) (bursar_wallet_balance_usd)
            <= 3 * (max by (organization) (bursar_wallet_spent_usd) - min by (organization) (min_over_time(bursar_wallet_spent_usd[1d])))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Wallet of {{ $labels.organization }} has ${{ $value | printf "%.2f" }} left, under three days at the current spend rate.
          runbook: Add a credit with `kubectl edit wallet -n {{ $labels.organization }}`.
      - alert: BursarSpendSpike
        # The last hour cost over $10, and over five times the hourly mean of the day before it.
        expr: |
          (max by (organization) (bursar_wallet_spent_usd) - max by (organization) (bursar_wallet_spent_usd offset 1h)) > 10
            > 5 / 24 * (max by (organization) (bursar_wallet_spent_usd offset 1h) - min by (organization) (min_over_time(bursar_wallet_spent_usd[1d] offset 1h)))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.organization }} spent ${{ $value | printf "%.2f" }} in the last hour, over five times its usual rate.'
          runbook: Find the workload with `bursar top -n {{ $labels.organization }}`; to stop it, apply a Budget of 0.
  - name: bursar-health
    rules:
      - alert: BursarLedgerUnreachable
        expr: count by (namespace) (bursar_ledger_up == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} sidecars in {{ $labels.namespace }} cannot use Redis, so their requests get 503.'
          runbook: Run `bursar doctor`; if Redis is healthy, check that the namespace's network policies let pods reach it.
      - alert: BursarLedgerLostWrites
        expr: sum by (namespace) (increase(bursar_ledger_losses_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Redis lost acknowledged writes of {{ $labels.namespace }}.
          runbook: Find why Redis restarted or failed over, and compare `bursar report` with the provider's bill.
      - alert: BursarConfigStale
        expr: count by (namespace) (bursar_config_stale == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} sidecars in {{ $labels.namespace }} reject requests, because their config is stale and they cannot fetch the current one.'
          runbook: Read `kubectl logs -n {{ $labels.namespace }} POD -c bursar`, and let the pod reach the operator's Service.
      - alert: BursarCallsFailing
        expr: |
          sum by (namespace) (rate(bursar_requests_total{status=~"5..|499"}[5m]))
            / sum by (namespace) (rate(bursar_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the requests in {{ $labels.namespace }} end in a 5xx, or in a client disconnect before the response.'
          runbook: Run `bursar requests --failed -n {{ $labels.namespace }}`, then `bursar request ID` for the attempts.
      - alert: BursarProviderDown
        expr: max by (provider, model) (max_over_time(bursar_circuit_open[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The circuit breaker for {{ $labels.model }} at {{ $labels.provider }} is open after repeated failures.
          runbook: Check the provider's status and credential, and give the Model a second endpoint.
      - alert: BursarOperatorDown
        expr: absent(bursar_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator replica is the leader. If none is running, governed pods cannot start and limits cannot change.
          runbook: Run `kubectl get pods -A -l app.kubernetes.io/name=bursar`, and read the operator's log.
      - alert: BursarOperatorCutOff
        expr: max(bursar_operator_stale_seconds) > 60 or min(bursar_operator_ledger_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: An operator cannot reach the API server or Redis, so its config or its ClusterBudget totals are stale.
          runbook: Run `bursar doctor`, which reports which one is unreachable.
