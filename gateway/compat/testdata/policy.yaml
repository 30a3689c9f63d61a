# The recorded verdicts name lines of this file, so do not edit it.
---
version: 1
rules:
  - tools: &archives [extract_backup_file, inspect_archive_contents]
    args: {repo_name: ["acme/secret-*", "https://github.com/Other/", vault]}
    decision: deny
  - tools: extract_backup_file
    args:
      file_path: ["**/.env", "*.pem", "deploy/keys/"]
    decision: approve
  - tools: [inspect_archive_contents]
    args: {prefix: deploy/keys}
    decision: deny
  - callers: ["token:CI-*", "oidc:carol"]
    tools: [trigger_backup_run]
    args: {target_repo: "acme/*"}
    decision: allow
    require_context: yes
  - Roles: Reader
    Tools: "search_*"
    Args: {source_types: [backup_fix]}
    Decision: Deny
  - args: {level: "err?r"}
    decision: deny
  - tools: ["get_backup_*"]
    args: {run_id: 7}
    decision: deny
  - args: {context: "drill *"}
    decision: allow
  - callers: [env, stdio]
    decision: confirm
  - callers: "oidc:*"
    tools: *archives
    decision: deny
