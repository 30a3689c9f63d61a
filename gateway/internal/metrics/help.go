package metrics

import (
	"fmt"
	"strings"
)

// addHelp completes the HELP lines, which the library writes with a name only.
func addHelp(text string) []byte {
	var out []byte
	for line := range strings.Lines(text) {
		if name, ok := strings.CutPrefix(line, "# HELP "); ok {
			name = strings.TrimSpace(name)
			line = fmt.Sprintf("# HELP %s %s\n", name, helpFor(name))
		}
		out = append(out, line...)
	}
	return out
}

func helpFor(name string) string {
	if field, ok := strings.CutPrefix(name, "go_memstats_"); ok {
		return "The Go memory allocator's " + strings.ReplaceAll(field, "_", " ") + "; see runtime.MemStats."
	}
	return help[name]
}

var help = map[string]string{
	prefix + "approvals_pending":         "Approvals that are waiting for a decision. Absent if the store cannot be read.",
	prefix + "approvals_requested_total": "Approvals created, by mode: confirm or approve.",
	prefix + "backend_budget_left":       "Requests that BACKEND_RATE_LIMIT still allows right now.",
	prefix + "breaker_state":             "State of a service's circuit breaker: 0 closed, 1 half-open, 2 open.",
	prefix + "cache_reads_total":         "Reads of a service's cache, by result: hit, miss, or coalesced with a request in progress.",
	prefix + "call_duration_seconds":     "Time that tool calls took, by tool.",
	prefix + "calls_total":               "Finished tool calls, by tool and outcome.",
	prefix + "redactions_total":          "Secrets removed from results and errors.",
	prefix + "stale_answers_total":       "Reads answered with old data, because the service could not be asked or failed.",
	prefix + "upstream_attempts_total":   "HTTP requests sent to a service, including retries.",
	prefix + "upstream_retries_total":    "HTTP requests sent to a service again after a failure.",

	backupPrefix + "acknowledged_findings":              "Findings of the last audit that are acknowledged.",
	backupPrefix + "audit_current":                      "1 if the watcher's last audit is recent; 0 if there is none, or the next is overdue.",
	backupPrefix + "audit_whole":                        "1 if the last audit was whole; 0 if it failed, or its data was partial or old.",
	backupPrefix + "disk_free_bytes":                    "Free space on the archives' disk at the last audit.",
	backupPrefix + "disk_size_bytes":                    "Size of the archives' disk.",
	backupPrefix + "findings":                           "Findings that are not acknowledged, by kind and severity. One that an incomplete audit did not see still counts.",
	backupPrefix + "last_audit_timestamp_seconds":       "When the watcher last made an audit, whole or not.",
	backupPrefix + "last_run_timestamp_seconds":         "When the worker's newest run began.",
	backupPrefix + "last_whole_audit_timestamp_seconds": "When the watcher last made a whole audit.",
	backupPrefix + "unpushed_commits":                   "Commits of the store that its remote lacks.",
	backupPrefix + "unsent_notices":                     "Notices that wait for MCP_ALERT_WEBHOOK_URL.",
	backupPrefix + "verdict":                            "1 for the last audit's verdict: ok, at_risk or unknown. It is unknown if that audit is not current.",

	"go_cgo_calls_count":                  "Calls from Go to C.",
	"go_cpu_count":                        "Logical CPUs that the process can use.",
	"go_gc_cpu_seconds_total":             "CPU time spent on garbage collection.",
	"go_gc_duration_seconds":              "Quantiles of recent garbage collection pauses.",
	"go_gc_duration_seconds_count":        "Completed garbage collections.",
	"go_gc_duration_seconds_sum":          "Total time of garbage collection pauses.",
	"go_gc_forced_count":                  "Garbage collections that the program forced.",
	"go_gc_mark_assist_cpu_seconds_total": "CPU time that goroutines spent helping the garbage collector.",
	"go_gc_pauses_seconds":                "Distribution of garbage collection pauses.",
	"go_gomaxprocs":                       "The value of GOMAXPROCS.",
	"go_goroutines":                       "Goroutines that exist.",
	"go_info":                             "Always 1; the label gives the Go version.",
	"go_info_ext":                         "Always 1; the labels give the compiler and the platform.",
	"go_memlimit_bytes":                   "The value of GOMEMLIMIT.",
	"go_mutex_wait_seconds_total":         "Time that goroutines spent waiting for locks.",
	"go_scavenge_cpu_seconds_total":       "CPU time spent returning memory to the operating system.",
	"go_sched_latencies_seconds":          "Distribution of the time that runnable goroutines waited to run.",
	"go_threads":                          "Operating system threads that the Go runtime has created.",

	"process_cgroup_cpu_throttled_seconds_total":    "Time for which the process's cgroup was throttled.",
	"process_cpu_seconds_system_total":              "CPU time spent in the kernel.",
	"process_cpu_seconds_total":                     "CPU time spent in user mode and in the kernel.",
	"process_cpu_seconds_user_total":                "CPU time spent in user mode.",
	"process_io_read_bytes_total":                   "Bytes read by system calls.",
	"process_io_read_syscalls_total":                "System calls that read.",
	"process_io_storage_read_bytes_total":           "Bytes read from storage.",
	"process_io_storage_written_bytes_total":        "Bytes written to storage.",
	"process_io_write_syscalls_total":               "System calls that wrote.",
	"process_io_written_bytes_total":                "Bytes written by system calls.",
	"process_major_pagefaults_total":                "Page faults that needed storage.",
	"process_max_fds":                               "Limit on open file descriptors.",
	"process_minor_pagefaults_total":                "Page faults that did not need storage.",
	"process_num_threads":                           "Threads of the process.",
	"process_open_fds":                              "Open file descriptors.",
	"process_pagefaults_total":                      "Page faults.",
	"process_pressure_cpu_stalled_seconds_total":    "Time for which all of the cgroup's tasks waited for a CPU.",
	"process_pressure_cpu_waiting_seconds_total":    "Time for which some of the cgroup's tasks waited for a CPU.",
	"process_pressure_io_stalled_seconds_total":     "Time for which all of the cgroup's tasks waited for I/O.",
	"process_pressure_io_waiting_seconds_total":     "Time for which some of the cgroup's tasks waited for I/O.",
	"process_pressure_memory_stalled_seconds_total": "Time for which all of the cgroup's tasks waited for memory.",
	"process_pressure_memory_waiting_seconds_total": "Time for which some of the cgroup's tasks waited for memory.",
	"process_resident_memory_anon_bytes":            "Resident memory that no file backs.",
	"process_resident_memory_bytes":                 "Resident memory.",
	"process_resident_memory_file_bytes":            "Resident memory that files back.",
	"process_resident_memory_peak_bytes":            "Highest resident memory so far.",
	"process_resident_memory_shared_bytes":          "Resident shared memory.",
	"process_start_time_seconds":                    "When the process started, in Unix time.",
	"process_virtual_memory_bytes":                  "Virtual memory.",
	"process_virtual_memory_max_bytes":              "Limit on virtual memory.",
	"process_virtual_memory_peak_bytes":             "Highest virtual memory so far.",
}
