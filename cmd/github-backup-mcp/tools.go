package main

const (
	auditTool  = "audit_backup_coverage"
	reportTool = "get_recovery_report"
	jobTool    = "get_job_status"
)

// A dependency is something that must work for a tool to work.
type dependency int

const (
	needsState dependency = iota
	needsBackend
	needsSearch
	needsFixes
	needsMail
	needsArchives
	needsRunQueue
	needsRestores
	needsWrites // MCP_READ_ONLY is off
)

// toolGroups lists the built-in tools by what they depend on, for doctor and for
// shell completion. A test compares it with the gateway's tools/list.
var toolGroups = []struct {
	needs []dependency
	names []string
}{
	{nil, []string{"get_system_health"}},
	{[]dependency{needsState}, []string{"get_recent_activity"}},
	{[]dependency{needsBackend}, []string{
		"get_dashboard_summary", "get_backup_metrics", "list_tracked_repositories", "list_backup_runs",
		"get_backup_run_details", "get_execution_logs", "diagnose_backup_failure", "get_repository_history", auditTool, reportTool,
	}},
	{[]dependency{needsSearch}, []string{"search_backup_knowledge"}},
	{[]dependency{needsArchives}, []string{
		"list_archive_versions", "verify_archive_integrity", "inspect_archive_contents", "extract_backup_file",
		"compare_backup_versions", "search_backup_contents", "get_job_status",
	}},
	{[]dependency{needsWrites, needsRestores, needsState}, []string{"restore_repository"}},
	{[]dependency{needsWrites, needsRunQueue, needsState}, []string{"trigger_backup_run"}},
	{[]dependency{needsWrites, needsFixes, needsState}, []string{"record_backup_fix"}},
	{[]dependency{needsWrites, needsBackend, needsState}, []string{"acknowledge_finding"}},
	{[]dependency{needsWrites, needsMail, needsState}, []string{"send_backup_report"}},
}

func toolNames() []string {
	var names []string
	for _, group := range toolGroups {
		names = append(names, group.names...)
	}
	return names
}
