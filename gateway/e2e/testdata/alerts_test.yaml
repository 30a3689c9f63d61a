# Tests of docs/deploy/alerts.yaml, for promtool test rules.
rule_files: [../../../docs/deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'github_backup_audit_current', values: 1+0x400}
      - {series: 'github_backup_audit_whole', values: 1+0x400}
      - {series: 'github_backup_findings{kind="shrunk",severity="low"}', values: 2+0x400}
      - {series: 'github_backup_unpushed_commits', values: 0+0x100 3+0x60 0+0x240}
      - {series: 'github_backup_disk_free_bytes', values: 50+0x400}
      - {series: 'github_backup_disk_size_bytes', values: 100+0x400}
      - {series: 'github_backup_unsent_notices', values: 0+0x400}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 160m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 400m
        exp_samples: []

  - name: findings fire once for two replicas, and end
    interval: 1m
    input_series:
      - {series: 'github_backup_audit_current', values: 1+0x400}
      - {series: 'github_backup_findings{instance="a",kind="failing",severity="high"}', values: 2+0x9 stale}
      - {series: 'github_backup_findings{instance="b",kind="failing",severity="high"}', values: 2+0x9 stale}
      - {series: 'github_backup_findings{instance="a",kind="flapping",severity="medium"}', values: 1+0x9 stale}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupAtRisk",severity="critical",kind="failing"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupNeedsAttention",severity="warning",kind="flapping"}'}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 12m
        exp_samples: []

  - name: no gateway is scraped
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupNotWatched",severity="critical"}'}

  - name: the last audit is overdue on one replica, and then on both
    interval: 1m
    input_series:
      - {series: 'github_backup_audit_current{instance="a"}', values: 0+0x60}
      - {series: 'github_backup_audit_current{instance="b"}', values: 1+0x29 0+0x30}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 25m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 45m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupNotWatched",severity="critical"}'}

  - name: faults that last
    interval: 1m
    input_series:
      - {series: 'github_backup_audit_current', values: 1+0x400}
      - {series: 'github_backup_audit_whole', values: 0+0x400}
      - {series: 'github_backup_unpushed_commits', values: 3+0x400}
      - {series: 'github_backup_disk_free_bytes', values: 5+0x400}
      - {series: 'github_backup_disk_size_bytes', values: 100+0x400}
      - {series: 'github_backup_unsent_notices', values: 1+0x400}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 370m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupAuditIncomplete",severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupNotPushed",severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupDiskLow",severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="GitHubBackupNoticesUnsent",severity="warning"}'}
