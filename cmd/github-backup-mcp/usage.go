package main

const usage = `github-backup-mcp lets AI agents watch, diagnose, verify and repair a GitHub backup
system over MCP, without holding its credentials. To try it: github-backup-mcp demo

Usage: github-backup-mcp [COMMAND]
  (none)                  serve; --transport stdio|http|sse, --host H, --port N
  demo                    serve over HTTP on sample data; takes the same flags
  call TOOL [name=value ...]
                          make one call; --json, and for the audit --fail-on-risk
  doctor                  check settings, credentials and which tools will work
  config CLIENT           print a client's configuration; --url URL for a remote gateway
  token mint --label L --role reader|agent|approver [--expires 720h]
  token list | revoke ID
  approvals list | show ID | approve ID | deny ID --reason TEXT
  policy check [FILE]
  policy explain TOOL [--caller C] [--role R] [name=value ...]
  health                  exit 0 if a gateway answers on this host's port
  version
With --demo, call, doctor, token, approvals and policy work on the demo's data and state.

The main settings, from the environment (docs/settings.md has them all):
  BACKEND_URL             the Backend API (http://localhost:8080)
  INTERNAL_SECRET         the Backend's shared secret
  OBSERVATORY_URL         for search, fixes and mail; also OBSERVATORY_USERNAME, and
                          JWT_SECRET or OBSERVATORY_PASSWORD
  SIDECAR_URL             for archives and run requests; also UPSTREAM_SIGNING_KEY
  MCP_AUTH_TOKEN          the bearer token that agents send over HTTP
  MCP_POLICY_FILE         who may do what; MCP_READ_ONLY=true refuses every write
  MCP_STATE_DIR           tokens, approvals and audit (in the user's config directory)
Each secret may be in a file instead, named by NAME_FILE.

Exit status: 0 done, 1 failed, 2 bad command line, 3 the audit's verdict is not ok.
`
