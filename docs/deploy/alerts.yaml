# Prometheus alert rules for the watcher's gauges: see docs/watch.md.
# Every replica serves the same figures, so each rule aggregates them and fires once.
# They assume one backup system. For several, add the label that tells them apart to each "by".
groups:
  - name: github-backup
    rules:
      - alert: GitHubBackupAtRisk
        expr: max by (kind) (github_backup_findings{severity=~"critical|high"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }}: backups are at risk"
          description: Run github-backup-mcp call audit_backup_coverage for the evidence and the next step.

      - alert: GitHubBackupNeedsAttention
        expr: max by (kind) (github_backup_findings{severity="medium"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}: backups need attention"
          description: Run github-backup-mcp call audit_backup_coverage for the evidence and the next step.

      - alert: GitHubBackupAuditIncomplete
        expr: max(github_backup_audit_whole) == 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: Audits of the backups fail, or see only part of the data
          description: Run github-backup-mcp doctor with the gateway's settings.

      # It also fires if the gauges are missing, as when every gateway is down.
      - alert: GitHubBackupNotWatched
        expr: (max(github_backup_audit_current) or vector(0)) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Nothing is auditing the backups
          description: Check that a gateway runs with the watcher on, reaches its state store, and is scraped.

      # A run pushes as it goes, so a short backlog is usual.
      - alert: GitHubBackupNotPushed
        expr: max(github_backup_unpushed_commits) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} commits of the store are only on the worker's host"
          description: Check that the store's remote can be reached, and accepts pushes.

      - alert: GitHubBackupDiskLow
        expr: min(github_backup_disk_free_bytes / github_backup_disk_size_bytes) < 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The archives' disk has {{ $value | humanizePercentage }} free"
          description: Run github-backup-mcp call get_backup_metrics to see how fast it fills.

      - alert: GitHubBackupNoticesUnsent
        expr: max(github_backup_unsent_notices) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: MCP_ALERT_WEBHOOK_URL is not taking the watcher's notices
          description: The gateway's log says why. The notices are kept until it does.
