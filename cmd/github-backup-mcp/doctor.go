package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/openapi"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
)

// checkup prints what the doctor finds, as it finds it.
type checkup struct {
	*app
	faults int
}

// doctor checks the installation. It changes nothing, here or upstream.
func doctor(ctx context.Context, env *setting.Env, args []string) error {
	f := newFlags()
	listenFlags(f, env)
	demo := f.Bool("demo", false, "")
	if err := f.alone(args); err != nil {
		return err
	}
	s := readSettings(env, *demo)
	a, err := open(env, s, true)
	if err != nil {
		c := &checkup{app: &app{settings: s}}
		for line := range strings.Lines(err.Error()) {
			c.say("FAIL", "settings", strings.TrimSpace(line))
		}
		fmt.Println("\nThe gateway would not start. Mend the above, and run doctor again for the rest.")
		return exitStatus(exitFailure)
	}
	defer a.close()

	c := &checkup{app: a}
	store := c.ourselves(ctx, env)
	backend := c.backend(ctx)
	search, fixes, mail := c.observatory(ctx)
	archives, queue := c.sidecar(ctx, backend)
	if a.gateway.ReadOnly {
		off := errors.New("MCP_READ_ONLY is on")
		fixes, mail, queue = off, off, off
	}

	fmt.Println("\nTools")
	c.tools(nil, "get_system_health")
	c.tools(store, "get_recent_activity")
	c.tools(backend, "get_dashboard_summary", "get_backup_metrics", "list_tracked_repositories", "list_backup_runs",
		"get_backup_run_details", "get_execution_logs", "diagnose_backup_failure", "get_repository_history", auditTool)
	c.tools(search, "search_backup_knowledge")
	c.tools(archives, "verify_archive_integrity", "inspect_archive_contents", "extract_backup_file")
	c.tools(cmp.Or(queue, store), "trigger_backup_run")
	c.tools(cmp.Or(fixes, store), "record_backup_fix")
	c.tools(cmp.Or(mail, store), "send_backup_report")
	if c.faults > 0 {
		fmt.Printf("\n%d fault(s) to mend.\n", c.faults)
		return exitStatus(exitFailure)
	}
	fmt.Println("\nNo fault found.")
	return nil
}

func (c *checkup) say(mark, subject, text string) {
	text, _ = c.secrets.String(text)
	fmt.Println(strings.TrimRight(fmt.Sprintf("%-5s %-12s %s", mark, subject, redact.Visible(text)), " "))
}

// judge reports a check that passed with the text good, or failed, and returns err.
func (c *checkup) judge(subject string, err error, good string) error {
	if err == nil {
		c.say("ok", subject, good)
		return nil
	}
	c.faults++
	text := err.Error()
	// The operator may see the cause, which callers may not.
	if e, ok := errors.AsType[*upstream.Error](err); ok && e.Unwrap() != nil && !strings.Contains(text, e.Unwrap().Error()) {
		text += fmt.Sprintf(" (%v)", e.Unwrap())
	}
	c.say("FAIL", subject, text)
	return err
}

// tools says that the named tools will work, or what lacks.
func (c *checkup) tools(lack error, names ...string) {
	mark := "yes"
	if lack != nil {
		mark = "no"
	}
	for _, name := range names {
		c.say(mark, name, "")
	}
	if lack != nil {
		text, _ := c.secrets.String(lack.Error())
		fmt.Println("        " + redact.Visible(text))
	}
}

// ourselves checks the gateway's own parts, and returns the store's fault.
func (c *checkup) ourselves(ctx context.Context, env *setting.Env) (store error) {
	c.say("ok", "settings", "the transport is "+c.transport)
	for _, warning := range c.warnings(env) {
		c.say("warn", "settings", warning)
	}
	if c.policyFile != "" {
		c.say("ok", "policy", fmt.Sprintf("%s has %d rule(s)", c.policyFile, len(c.rules.Describe())))
	}
	if store = c.judge("state", c.store.Check(ctx), "kept in "+placeOf(c.state)); store == nil {
		for _, warning := range c.store.Warnings(ctx) {
			c.say("warn", "state", warning)
		}
	}
	if c.transport != "stdio" {
		_ = c.judge("callers", c.checkWayIn(ctx), "there is a way to authenticate")
	}
	if c.http.OIDCIssuer != "" {
		_ = c.judge("OIDC", c.http.CheckOIDC(ctx), "the provider's keys can be read")
	}
	return store
}

// backend probes by the log, since a read of runs or stats closes stale runs.
func (c *checkup) backend(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, upstream.Deadline)
	defer cancel()
	log := c.clients.Backend.Logs(1, 0, "")
	_, err := log.Next(ctx)
	if unauthorized(err) {
		err = errors.New("it refuses the gateway's credentials; check that BACKEND_URL leads to the Backend, and give both the same INTERNAL_SECRET")
	}
	if c.judge("Backend", err, fmt.Sprintf("%s reads its database, which has %d log lines", c.upstream.BackendURL, log.Total)) != nil || c.upstream.InternalSecret == "" {
		return err
	}
	switch err := c.clients.Backend.CheckSecret(ctx); upstream.CodeOf(err) {
	case "":
		c.say("ok", "Backend", "accepts INTERNAL_SECRET")
	case upstream.Unsupported:
		c.say("ok", "Backend", "has no route that checks INTERNAL_SECRET, and needs none")
	case upstream.Rejected:
		c.say("warn", "Backend", "refuses INTERNAL_SECRET, or has none set. The routes in use do not ask for it yet; give both the same value")
	default:
		c.say("warn", "Backend", "INTERNAL_SECRET could not be checked: "+err.Error())
	}
	return nil
}

// observatory probes by a search, its only read that needs credentials.
func (c *checkup) observatory(ctx context.Context) (search, fixes, mail error) {
	ctx, cancel := context.WithTimeout(ctx, upstream.Deadline)
	defer cancel()
	o := c.clients.Observatory
	if c.upstream.ObservatoryURL == "" {
		err := errors.New("set OBSERVATORY_URL, OBSERVATORY_USERNAME, and JWT_SECRET or OBSERVATORY_PASSWORD")
		c.say("warn", "Observatory", "none is set")
		return err, err, err
	}
	if err := c.judge("Observatory", o.Alive(ctx), c.upstream.ObservatoryURL+" answers"); err != nil {
		return err, err, err
	}
	_, err := o.Search(ctx, openapi.SearchRequest{Query: program + " doctor", Limit: 1})
	switch {
	case statusOf(err) == http.StatusMethodNotAllowed: // any Observatory says 404 to a route that it lacks
		err = errors.New("it answers as the Backend does; give OBSERVATORY_URL the Observatory's own address")
	case upstream.CodeOf(err) == upstream.Unsupported:
		c.say("warn", "Observatory", "is of the generation without search and mail, where only a write would prove JWT_SECRET right")
		err = errors.New("upgrade the Observatory to a release from after June 2026")
		return err, nil, err
	case unauthorized(err):
		err = errors.New("it refuses the gateway's credentials; give OBSERVATORY_USERNAME, and JWT_SECRET or OBSERVATORY_PASSWORD, the values that the Observatory has")
	}
	err = c.judge("Observatory", err, "accepts the credentials, and searches; its mail server cannot be checked without sending")
	return err, err, err
}

var errNoSidecar = errors.New("run github-backup-sidecar beside the archives, and set SIDECAR_URL and the same UPSTREAM_SIGNING_KEY on both")

func (c *checkup) sidecar(ctx context.Context, backend error) (archives, queue error) {
	if c.upstream.SidecarURL == "" && backend != nil {
		c.say("warn", "sidecar", "none is set, and the Backend could not be asked whether it serves archives")
		return errNoSidecar, errNoSidecar
	}
	ctx, cancel := context.WithTimeout(ctx, upstream.Deadline)
	defer cancel()
	files, err := c.clients.Sidecar.Archives(ctx)
	switch {
	case c.upstream.SidecarURL == "" && upstream.CodeOf(err) == upstream.Unsupported:
		c.say("warn", "sidecar", "none is set, and the Backend does not serve archives")
		return errNoSidecar, errNoSidecar
	case unauthorized(err):
		err = errors.New("it refuses the gateway's signature; give both the same UPSTREAM_SIGNING_KEY, or neither one and the same INTERNAL_SECRET, and compare their clocks")
	}
	if c.judge("sidecar", err, fmt.Sprintf("accepts our signature, and serves %d archives", len(files))) != nil {
		return err, err
	}
	requests, err := c.clients.Sidecar.RunRequests(ctx)
	switch {
	case err != nil:
		return nil, c.judge("run queue", err, "")
	case requests.LastPolledAt == nil:
		c.say("warn", "run queue", "has never been polled, so no request will start a run; schedule `github-backup-sidecar claim`")
	default:
		c.say("ok", "run queue", fmt.Sprintf("was last polled %s ago", time.Since(*requests.LastPolledAt).Round(time.Second)))
	}
	return nil, nil
}

// statusOf returns the status of the answer behind err, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*upstream.Error](err); ok {
		return e.Status
	}
	return 0
}

func unauthorized(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden
}
