package gateway_test

import (
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
)

func TestUnknownResource(t *testing.T) {
	r := rig.New(t, rig.Options{History: rig.Dataset(t)})
	c := r.Client(r.Token)
	c.RPC("resources/read", `{"uri":"test://nothing"}`).Want("error.code", "-32002", "error.data.uri", "test://nothing")
	c.RPC("resources/read", rig.With("", "uri", "backup://runs/"+strings.Repeat("1,", 400_000))).Says("error.message", "over 1024 bytes")
	c.RPC("resources/templates/list", "{}").Want("result.resourceTemplates.#", "2")
}
