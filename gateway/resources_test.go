package gateway_test

import (
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestUnknownResource(t *testing.T) {
	r := rig.New(t, rig.Options{History: rig.Dataset(t)})
	c := r.Client(r.Token)
	c.RPC("resources/read", `{"uri":"test://nothing"}`).Want("error.code", "-32002", "error.data.uri", "test://nothing")
	c.RPC("resources/read", rig.With("", "uri", "backup://runs/"+strings.Repeat("1,", 400_000))).Says("error.message", "over 1024 bytes")
	c.RPC("resources/templates/list", "{}").Want("result.resourceTemplates.#", "2")
}

func TestResources(t *testing.T) {
	r := rig.New(t, rig.Options{})
	c := r.Client(r.Token)
	resource(c, "backup://system/health").Inner(contents).Want("status", "HEALTHY")
	resource(c, "backup://runs/latest").Lacks(demo.SampleToken()).Inner(contents).Want("run.id", "45")
	resource(c, "backup://runs/27").Inner(contents).Want("run.interrupted", "true")
	resource(c, "backup://coverage").Inner(contents).Want("verdict", "at_risk")
	resource(c, "backup://repos/acme/billing-service").Inner(contents).Want("failure_streak", "3")
	resource(c, "backup://runs/999").Want("error.code", "-32002")
	modern(c, "resources/read", "backup://runs/999", `{"uri":"backup://runs/999"}`, "{}").Want("error.code", "-32602")

	r.SetDatabaseDown(true)
	resource(c, "backup://runs/latest").Says("error.message", "upstream_unavailable")
	r = rig.New(t, rig.Options{History: new(demo.History)})
	resource(r.Client(r.Token), "backup://runs/latest").Inner(contents).Want("run", "null")
}
