# For `promtool test rules`. Each case lists every alert that fires, so its healthy series must fire no alert.
rule_files: [../../charts/bursar/monitoring/rules.yaml]
evaluation_interval: 1m
tests:
  - name: budgets
    interval: 1m
    input_series:
      - { series: bursar_operator_leader, values: 1x5 }
      - {
          series: 'bursar_budget_threshold_percent{organization="shop",budget="monthly",action="Block"}',
          values: 0 80 100,
        }
      - { series: 'bursar_cluster_budget_threshold_percent{budget="company",action="Block"}', values: 0 80 100 }
      - { series: 'bursar_cluster_budget_threshold_percent{budget="trial",action="Warn"}', values: 0 0 100 }
    promql_expr_test:
      - {
          expr: &firing 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})',
          eval_time: 0m,
          exp_samples: [],
        }
      - expr: &named 'label_replace(sum without (alertstate, severity) (ALERTS{alertstate="firing"}), "__name__", "ALERTS", "", "")'
        eval_time: 1m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="BursarBudgetNearlySpent",organization="shop",budget="monthly"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarClusterBudgetNearlySpent",budget="company"}' }
      - expr: *named
        eval_time: 2m
        exp_samples:
          - {
              value: 1,
              labels: 'ALERTS{alertname="BursarBudgetExhausted",organization="shop",budget="monthly",action="Block"}',
            }
          - { value: 1, labels: 'ALERTS{alertname="BursarClusterBudgetExhausted",budget="company"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarClusterBudgetNearlySpent",budget="trial"}' }
    alert_rule_test:
      - alertname: BursarBudgetNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: info, organization: shop, budget: monthly }
            exp_annotations:
              summary: Budget shop/monthly is past 80% of its amount.
              runbook: See who is spending with `bursar top -n shop`; slow them or raise the amount.

  - name: a day of spend, with a change of leader
    interval: 5m
    input_series:
      - { series: bursar_operator_leader, values: 1x320 }
      # $60 an hour throughout, with a balance for one month.
      - { series: 'bursar_wallet_spent_usd{organization="steady",pod="a"}', values: 0+5x305 stale }
      - { series: 'bursar_wallet_spent_usd{organization="steady",pod="b"}', values: _x306 1530+5x14 }
      - { series: 'bursar_wallet_balance_usd{organization="steady"}', values: 50000-5x320 }
      # $1.20 an hour for 25 hours, then $60.
      - { series: 'bursar_wallet_spent_usd{organization="runaway"}', values: 0+0.1x300 35+5x19 }
      # From $0 to $1.20 an hour, which is below the alert's minimum rate.
      - { series: 'bursar_wallet_spent_usd{organization="tiny"}', values: 0x300 0+0.1x19 }
      # $28.80 a day, so the balance falls below $86.40 (three days of spend) between hours 25 and 26.
      - { series: 'bursar_wallet_spent_usd{organization="low"}', values: 0+0.1x320 }
      - { series: 'bursar_wallet_balance_usd{organization="low"}', values: 116.8-0.1x320 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 25h, exp_samples: [] }
      - expr: *named
        eval_time: 26h
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="BursarSpendSpike",organization="runaway"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarWalletRunningOut",organization="low"}' }

  - name: sidecars
    interval: 1m
    input_series:
      - { series: bursar_operator_leader, values: 1x20 }
      - { series: 'bursar_ledger_up{namespace="shop",pod="a"}', values: 1x5 0x15 }
      - { series: 'bursar_ledger_up{namespace="blip",pod="a"}', values: 1x19 0 }
      - { series: 'bursar_ledger_losses_total{namespace="shop"}', values: 0x10 1x10 }
      - { series: 'bursar_config_stale{namespace="shop"}', values: 0x5 1x15 }
      - { series: 'bursar_circuit_open{provider="main",model="large"}', values: 0x5 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 }
      - { series: 'bursar_circuit_open{provider="main",model="blip"}', values: 0x18 1 0 }
      - { series: 'bursar_requests_total{namespace="shop",status="200"}', values: 0+90x20 }
      - { series: 'bursar_requests_total{namespace="shop",status="502"}', values: 0x5 10+10x14 }
      - { series: 'bursar_requests_total{namespace="silent",status="499"}', values: 0x5 10+10x14 }
      - { series: 'bursar_requests_total{namespace="limited",status="429"}', values: 0+90x20 }
      - { series: 'bursar_requests_total{namespace="limited",status="502"}', values: 0+1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *named
        eval_time: 20m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="BursarLedgerUnreachable",namespace="shop"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarLedgerLostWrites",namespace="shop"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarConfigStale",namespace="shop"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarProviderDown",provider="main",model="large"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarCallsFailing",namespace="shop"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarCallsFailing",namespace="silent"}' }

  - name: operators
    interval: 1m
    input_series:
      - { series: 'bursar_operator_leader{pod="a"}', values: 1x2 0x27 }
      - { series: 'bursar_operator_leader{pod="b"}', values: 0x3 1x6 0x19 }
      - { series: 'bursar_operator_ledger_up{pod="a"}', values: 1x10 0x4 1x14 }
      - { series: 'bursar_operator_ledger_up{pod="b"}', values: 1x30 }
      - { series: 'bursar_operator_stale_seconds{pod="b"}', values: 0x20 60+60x9 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *named
        eval_time: 14m
        exp_samples: [{ value: 1, labels: 'ALERTS{alertname="BursarOperatorCutOff"}' }]
      - expr: *named
        eval_time: 19m
        exp_samples: [{ value: 1, labels: 'ALERTS{alertname="BursarOperatorDown"}' }]
      - expr: *named
        eval_time: 30m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="BursarOperatorDown"}' }
          - { value: 1, labels: 'ALERTS{alertname="BursarOperatorCutOff"}' }
