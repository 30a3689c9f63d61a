package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
	"github-backup-mcp/redact"
)

const (
	auditTool    = "audit_backup_coverage"
	argumentHint = "; write a tool's arguments as name=value, with no dashes"
)

// call makes one call through the whole pipeline, as a client on stdio would.
func call(ctx context.Context, env *setting.Env, args []string) error {
	f := newFlags()
	f.hint = argumentHint
	asJSON, demo, failOnRisk := f.Bool("json", false, ""), f.Bool("demo", false, ""), f.Bool("fail-on-risk", false, "")
	operands, err := f.operands(args)
	if err != nil {
		return err
	}
	name, arguments, err := toolCall(operands)
	if err != nil {
		return err
	}
	if *failOnRisk && name != auditTool {
		return badUsage("--fail-on-risk goes with %s only", auditTool)
	}
	a, err := open(env, readSettings(env, *demo), true)
	if err != nil {
		return err
	}
	defer a.close()

	if *failOnRisk {
		a.readHistory(ctx)
	}
	doc, failed := a.gw.Call(ctx, gateway.Stdio, name, arguments)
	var result outline
	if err := json.Unmarshal(doc, &result); err != nil {
		return err
	}
	switch {
	case *asJSON:
		_, err = fmt.Println(redact.VisibleJSON(doc))
	case failed:
		return fmt.Errorf("%s: %s", result.Error.Code, result.Error.Message)
	default:
		err = printResult(os.Stdout, name, doc, &result)
	}
	switch {
	case failed:
		return exitStatus(exitFailure)
	case *failOnRisk && result.Verdict != "ok":
		return exitStatus(exitAtRisk)
	}
	return err
}

// readHistory audits until that gets no further. One call reads only part of a
// long history, and under cron the next starts from nothing again.
func (a *app) readHistory(ctx context.Context) {
	var last outline
	for range 20 {
		var result outline
		doc, failed := a.gw.Call(ctx, gateway.Stdio, auditTool, nil)
		if failed || json.Unmarshal(doc, &result) != nil || result.Complete || slices.Equal(result.ChecksSkipped, last.ChecksSkipped) {
			return
		}
		last = result
	}
}

// toolCall reads TOOL [name=value ...]. Every value goes as text, which tools
// take for any type.
func toolCall(operands []string) (name string, arguments json.RawMessage, err error) {
	if len(operands) == 0 {
		return "", nil, badUsage("name a tool, such as %s; docs/tools.md lists them", auditTool)
	}
	var members [][]byte // not a map, so that the tool sees a name given twice
	for _, operand := range operands[1:] {
		key, value, ok := strings.Cut(operand, "=")
		if !ok {
			return "", nil, badUsage("write each argument as name=value, in quotes if it has spaces, not as %q", operand)
		}
		member, _ := json.Marshal(map[string]string{key: value}) // strings always encode
		members = append(members, member[1:len(member)-1])
	}
	return operands[0], fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}
