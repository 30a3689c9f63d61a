package main

import "github-backup-mcp/cmd/internal/setting"

func clientConfig(*setting.Env, []string) error { return badUsage("name a client") }
