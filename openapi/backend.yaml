openapi: 3.0.3
info:
  title: Backup Backend API
  version: "1"
  description: |
    The Backend's routes as they really answer, in both of its generations: June 2026 ("June") and
    about August 2026 ("later"). A fact holds for both unless it names one.

    - An unknown route answers 405 with `Allow: OPTIONS`, not 404. Unknown parameters are ignored.
    - Each client address may make 100 requests to `/api/*` in a fixed 60-second window. Errors and
      unknown routes count.
    - Times are in the server's zone. Empty lists are `[]` and missing text is `""`.
    - Reads write. The run list, the latest run, stats and metrics close the newest running run
      once it has logged nothing for 30 minutes.
    - Later echoes or creates `X-Request-ID`, and repeats these routes under `/api/internal/`, where
      `X-Internal-Secret` is demanded.
security:
  - {}
  - internalSecret: []

paths:
  /health:
    get:
      operationId: health
      summary: Liveness
      description: Answers 200 even when the database is down. Exempt from the rate limit.
      responses:
        "200":
          description: June answers the text `OK`; later answers JSON.
          content:
            text/plain: {schema: {type: string}}
            application/json: {schema: {$ref: "#/components/schemas/Health"}}

  /ready:
    get:
      operationId: ready
      summary: Readiness (later only)
      description: Pings the database. Exempt from the rate limit.
      responses:
        "200":
          description: The database answered.
          content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}
        "405": {$ref: "#/components/responses/NoRoute"}
        "503":
          description: The database did not answer in 2 seconds. The components are in `error.details`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}

  /api/internal/health/ready:
    get:
      operationId: internalReady
      summary: Readiness behind the secret (later only)
      description: The one way to learn whether the secret is right. It counts against the rate limit.
      security:
        - internalSecret: []
      responses:
        "200":
          description: The secret is right, and the database answered.
          content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}
        "401":
          description: The secret is missing or wrong, or the server has none set.
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
        "405": {$ref: "#/components/responses/NoRoute"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503":
          description: The database did not answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}

  /api/backups:
    get:
      operationId: listRuns
      summary: Runs, newest first
      description: >-
        A `status` parameter is accepted and ignored. Rows shift between pages when a run starts.
      parameters:
        - $ref: "#/components/parameters/Page"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page of runs.
          headers: &budget
            X-Ratelimit-Limit: {$ref: "#/components/headers/Limit"}
            X-Ratelimit-Remaining: {$ref: "#/components/headers/Remaining"}
            X-Ratelimit-Reset: {$ref: "#/components/headers/Reset"}
          content: {application/json: {schema: {$ref: "#/components/schemas/RunPage"}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/backups/latest:
    get:
      operationId: latestRun
      summary: The newest run, which may still be running
      description: >-
        With the database down this is still 200 with a null run, the same as for an empty database.
      responses:
        "200":
          description: The run, or null.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/LatestRun"}}}
        "429": {$ref: "#/components/responses/RateLimited"}

  /api/backups/{id}:
    get:
      operationId: getRun
      summary: One run and its results, oldest result first
      description: >-
        A stored null commit hash ends the result list early, with status 200; the run's counters stay right.
        Skipped repositories have no result.
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The run.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/RunDetail"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}

  /api/dashboard/stats:
    get:
      operationId: getStats
      summary: All-time totals
      responses:
        "200":
          description: The totals.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/metrics:
    get:
      operationId: getMetrics
      summary: The runs of recent days, oldest first
      parameters:
        - name: days
          in: query
          description: Not clamped. Zero or less finds no runs, and a huge value answers 500.
          schema: {type: integer, default: 30}
      responses:
        "200":
          description: The runs and their totals.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/Metrics"}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/logs:
    get:
      operationId: listLogs
      summary: Log lines, newest first
      description: >-
        A `repository` parameter is accepted and ignored. Rows shift between pages while a run writes.
      parameters:
        - $ref: "#/components/parameters/Page"
        - $ref: "#/components/parameters/Limit"
        - name: level
          in: query
          description: Must match exactly, so `ERROR` finds nothing.
          schema: {type: string}
        - name: run_id
          in: query
          description: Anything but a 32-bit number answers 500.
          schema: {type: integer, format: int64}
      responses:
        "200":
          description: A page of log lines.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/LogPage"}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/repos:
    get:
      operationId: listRepos
      summary: Every repository that ever had a result, largest first
      description: >-
        A stored null commit hash ends `data` early, with status 200; `total_items` stays right.
      parameters:
        - $ref: "#/components/parameters/Page"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page of repositories.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/RepoPage"}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/backup-fixes:
    get:
      operationId: listFixes
      summary: Every fix, newest first
      responses:
        "200":
          description: The fixes, unpaged.
          headers: *budget
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Fix"}}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/backup-fixes/{id}:
    get:
      operationId: getFix
      summary: One fix
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The fix.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/Fix"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}

  /api/backup-runs/{id}/fixes:
    get:
      operationId: listRunFixes
      summary: The fixes linked to a run
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The fixes; none for an unknown run.
          headers: *budget
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Fix"}}}}
        "400": {$ref: "#/components/responses/BadID"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/analytics/history:
    get:
      operationId: listSnapshots
      summary: Snapshots of the archive store, newest first
      parameters:
        - $ref: "#/components/parameters/Page"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page of snapshots.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/SnapshotPage"}}}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/analytics/latest:
    get:
      operationId: latestSnapshot
      summary: The newest snapshot
      responses:
        "200":
          description: The snapshot.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}

  /api/analytics/{id}:
    get:
      operationId: getSnapshot
      summary: The snapshot taken after a run
      description: >-
        The id is the run's. Later also serves this at `/api/analytics/run/{id}`.
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The snapshot.
          headers: *budget
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        "400": {$ref: "#/components/responses/BadID"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}

components:
  securitySchemes:
    internalSecret:
      type: apiKey
      in: header
      name: X-Internal-Secret
      description: Only the routes under `/api/internal/` check it, and it does not raise the rate limit.

  parameters:
    ID: {name: id, in: path, required: true, schema: {type: integer, format: int64}}
    Page:
      name: page
      in: query
      description: A value below 1 or a non-number becomes 1. A page past the end is empty.
      schema: {type: integer, default: 1}
    Limit:
      name: limit
      in: query
      description: A value below 1 or a non-number becomes 50; one above 500 becomes 500.
      schema: {type: integer, default: 50}

  headers:
    Limit: {description: Requests allowed in a window., required: true, schema: {type: integer}}
    Remaining: {description: Requests left in this window., required: true, schema: {type: integer}}
    Reset: {description: Seconds left in this window., required: true, schema: {type: integer}}

  responses:
    BadID:
      description: The id is not a number.
      headers: *budget
      content: &failure
        application/json: {schema: {$ref: "#/components/schemas/Failure"}}
        text/plain: {schema: {type: string, description: "June only: stats, analytics and unknown routes."}}
    NotFound:
      description: There is no such row, or the database is down. The two cannot be told apart.
      headers: *budget
      content: *failure
    NoRoute:
      description: This generation has no such route, or the route has no such method.
      headers:
        Allow: {required: true, schema: {type: string}}
      content: *failure
    RateLimited:
      description: The window's requests are spent. The `X-Ratelimit` headers are absent.
      headers:
        Retry-After: {description: Seconds to wait., required: true, schema: {type: integer, maximum: 60}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Failure:
      description: The query failed. The text can name the database's user, name, host and port.
      headers: *budget
      content: *failure

  schemas:
    Run:
      description: >-
        One pass of the worker over all repositories. A run closed as stale reads `completed`, with the message
        `Marked completed after stale running state` and a duration that lasts until the read that closed it.
      type: object
      required: [id, status, started_at, completed_at, total_repos, successful, failed, skipped, duration_ms,
        error_message]
      properties:
        id: {type: integer, format: int64}
        status:
          type: string
          description: "`running`, `completed` or `failed`. One failed repository fails the run."
        started_at: {type: string, format: date-time}
        completed_at: {type: string, format: date-time, nullable: true}
        total_repos: {type: integer}
        successful: {type: integer}
        failed: {type: integer}
        skipped: {type: integer, description: "Unchanged repositories, and archives over 95 MiB."}
        duration_ms: {type: integer, format: int64}
        error_message: {type: string}
        fixes: {type: array, items: {$ref: "#/components/schemas/Fix"}}

    Result:
      description: One attempt to back up one repository.
      type: object
      required: [id, run_id, repo_full_name, status, commit_hash, archive_size_bytes, duration_ms, error_message,
        created_at]
      properties:
        id: {type: integer, format: int64}
        run_id: {type: integer, format: int64}
        repo_full_name: {type: string}
        status: {type: string, description: "`completed` or `failed`."}
        commit_hash: {type: string, description: "Empty when the remote head could not be read."}
        archive_size_bytes:
          type: integer
          format: int64
          description: "Above zero in a failed result when the commit or push failed."
        duration_ms: {type: integer, format: int64}
        error_message: {type: string, description: "Usually only the step and its exit code."}
        created_at: {type: string, format: date-time}

    Log:
      description: One line of the worker's log.
      type: object
      required: [id, run_id, level, message, repository, created_at]
      properties:
        id: {type: integer, format: int64}
        run_id: {type: integer, format: int64, nullable: true}
        level: {type: string, description: "`info`, `warn` or `error`."}
        message: {type: string}
        repository: {type: string, description: "`owner/name`, or empty for a line about the run."}
        created_at: {type: string, format: date-time}

    Repo:
      description: A repository's largest result, not its newest, whatever the field names say.
      type: object
      required: [full_name, last_status, last_commit_hash, archive_size_bytes, last_backed_up]
      properties:
        full_name: {type: string}
        last_status: {type: string}
        last_commit_hash: {type: string}
        archive_size_bytes: {type: integer, format: int64}
        last_backed_up:
          type: string
          description: "Not RFC 3339 but like `2026-12-01 04:27:37.250022 +0530 IST`. Can be the time of a failure."

    Fix:
      description: A note on how a failure was repaired.
      type: object
      required: [id, title, description, commit_hash, author, created_at, updated_at]
      properties:
        id: {type: integer, format: int64}
        title: {type: string}
        description: {type: string}
        commit_hash: {type: string}
        author: {type: string}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        affected_runs: {type: array, items: {type: integer, format: int64}}

    Stats:
      description: The all-time totals of the dashboard.
      type: object
      required: [total_runs, total_repos, total_successful, total_failed, total_skipped, distinct_repos,
        total_logs, success_rate, avg_duration_ms, total_size_bytes, largest_archive_bytes,
        largest_repository, latest_analytics, last_run_status, last_run_at]
      properties:
        total_runs: {type: integer}
        total_repos: {type: integer, description: "Summed over runs. The count is `distinct_repos`."}
        total_successful: {type: integer}
        total_failed: {type: integer}
        total_skipped: {type: integer}
        distinct_repos: {type: integer}
        total_logs: {type: integer}
        success_rate:
          type: number
          format: double
          description: "From 0 to 100. Skipped and unreached repositories count as successes."
        avg_duration_ms: {type: integer, format: int64, description: "Leaves out running runs."}
        total_size_bytes:
          type: integer
          format: int64
          description: "Every result of every run added up. The stored size is in `latest_analytics`."
        largest_archive_bytes:
          type: integer
          format: int64
          description: "All-time, and can come from a failed result."
        largest_repository: {type: string, description: "A file name when every result has size zero."}
        latest_analytics: {allOf: [{$ref: "#/components/schemas/Snapshot"}], nullable: true}
        last_run_status: {type: string}
        last_run_at: {type: string, format: date-time, nullable: true}

    Metrics:
      description: >-
        The runs of recent days. `days` limits only the runs, their count, the three outcome totals and the
        average; the rest is all-time.
      type: object
      required: [runs, total_runs, total_successful, total_failed, total_skipped, distinct_repos, total_logs,
        avg_duration_ms, total_size_bytes, largest_archive_bytes, largest_repository, latest_analytics]
      properties:
        runs:
          type: array
          items: {$ref: "#/components/schemas/Run"}
          description: "Their `error_message` is always empty."
        total_runs: {type: integer}
        total_successful: {type: integer}
        total_failed: {type: integer}
        total_skipped: {type: integer}
        distinct_repos: {type: integer}
        total_logs: {type: integer}
        avg_duration_ms: {type: integer, format: int64, description: "Counts a running run as zero."}
        total_size_bytes:
          type: integer
          format: int64
          description: "Every result of every run added up. The stored size is in `latest_analytics`."
        largest_archive_bytes:
          type: integer
          format: int64
          description: "All-time, and can come from a failed result."
        largest_repository: {type: string, description: "A file name when every result has size zero."}
        latest_analytics: {allOf: [{$ref: "#/components/schemas/Snapshot"}], nullable: true}

    Snapshot:
      description: >-
        The archive store after a run. The commit fields describe the store's own git repository, and the blob
        fields repeat the archive fields.
      type: object
      required: [id, run_id, captured_at, head_commit, head_commit_message, head_commit_at, total_commits,
        branch_count, tag_count, tracked_files, archive_count, total_archive_size_bytes,
        avg_archive_size_bytes, largest_archive_path, largest_archive_size_bytes, total_blob_size_bytes,
        avg_blob_size_bytes, largest_blob_path, largest_blob_size_bytes]
      properties:
        id: {type: integer, format: int64, description: "Later, the same as `run_id`."}
        run_id: {type: integer, format: int64, nullable: true}
        captured_at: {type: string, format: date-time}
        head_commit: {type: string}
        head_commit_message: {type: string}
        head_commit_at: {type: string, format: date-time, nullable: true}
        total_commits: {type: integer}
        branch_count: {type: integer}
        tag_count: {type: integer}
        tracked_files: {type: integer}
        archive_count: {type: integer}
        total_archive_size_bytes: {type: integer, format: int64}
        avg_archive_size_bytes: {type: integer, format: int64}
        largest_archive_path: {type: string}
        largest_archive_size_bytes: {type: integer, format: int64}
        total_blob_size_bytes: {type: integer, format: int64}
        avg_blob_size_bytes: {type: integer, format: int64}
        largest_blob_path: {type: string}
        largest_blob_size_bytes: {type: integer, format: int64}

    Pagination:
      description: A page's place in its list.
      type: object
      required: [page, limit, total_items, total_pages]
      properties:
        page: {type: integer}
        limit: {type: integer}
        total_items: {type: integer}
        total_pages: {type: integer, description: "1 when the list is empty."}

    RunPage:
      description: A page of runs.
      type: object
      required: [data, pagination]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Run"}}
        pagination: {$ref: "#/components/schemas/Pagination"}

    LogPage:
      description: A page of log lines.
      type: object
      required: [data, pagination]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Log"}}
        pagination: {$ref: "#/components/schemas/Pagination"}

    RepoPage:
      description: A page of repositories.
      type: object
      required: [data, pagination]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Repo"}}
        pagination: {$ref: "#/components/schemas/Pagination"}

    SnapshotPage:
      description: A page of snapshots.
      type: object
      required: [data, pagination]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
        pagination: {$ref: "#/components/schemas/Pagination"}

    RunDetail:
      description: A run with its results.
      type: object
      required: [run, results]
      properties:
        run: {$ref: "#/components/schemas/Run"}
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}

    LatestRun:
      description: The newest run. Null means no runs, or that the database is down.
      type: object
      required: [run]
      properties:
        run: {allOf: [{$ref: "#/components/schemas/Run"}], nullable: true}

    Health:
      type: object
      required: [status, uptime_seconds, timestamp]
      properties:
        status: {type: string}
        uptime_seconds: {type: number, format: double}
        timestamp: {type: string, format: date-time}

    Readiness:
      allOf:
        - $ref: "#/components/schemas/Health"
        - required: [components]
          properties:
            components:
              type: object
              required: [database, websocket]
              properties:
                database: {type: string}
                websocket: {type: object, properties: {active_clients: {type: integer}}}

    Failure:
      description: The first shape serves both generations. Later uses the second for 429, 503 and what was plain text.
      oneOf:
        - type: object
          required: [error]
          properties:
            error: {type: string}
        - type: object
          required: [success, message, error]
          properties:
            success: {type: boolean, enum: [false]}
            message: {type: string}
            error:
              type: object
              required: [code, message]
              properties:
                code:
                  type: string
                  description: Any status without a code of its own, 405 included, is `INTERNAL_ERROR`.
                  enum: [BAD_REQUEST, UNAUTHORIZED, FORBIDDEN, NOT_FOUND, RATE_LIMITED, SERVICE_UNAVAILABLE, INTERNAL_ERROR]
                message: {type: string}
                details: {}
                request_id: {type: string}
