package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

// notify tells the approvers' chat of a new request, in the background unless
// it must wait. The notice holds none of the agent's text: that is read on the
// page, as text.
func (g *Gateway) notify(a state.Approval, wait bool) {
	if g.cfg.WebhookURL == "" || a.Mode != policy.Approve {
		return
	}
	where := "Run `github-backup-mcp approvals show " + a.ID + "` on the gateway's host."
	if g.pageURL != "" {
		where = g.pageURL + "/" + a.ID
	}
	text := fmt.Sprintf("%s asks to run %s and waits up to %s for a decision. %s", a.Caller, a.Tool, g.cfg.ApprovalTTL, where)
	// Slack reads these three as markup, and an OIDC subject may hold them.
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
	text, _ = g.cfg.Secrets.String(text)

	g.busy.Add(1)
	post := func() {
		defer g.busy.Add(-1)
		if err := postNotice(g.cfg.WebhookURL, text); err != nil {
			g.cfg.Log.Warn("MCP_APPROVAL_WEBHOOK_URL was not notified", "approval", a.ID, "error", err)
		}
	}
	if wait {
		post()
	} else {
		go post()
	}
}

func postNotice(address, text string) error {
	body, _ := json.Marshal(map[string]string{"text": text}) // a string always encodes
	client := http.Client{
		Timeout:       5 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Post(address, "application/json", bytes.NewReader(body))
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err // without the URL, which is the webhook's credential
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return errors.New("it answered " + resp.Status)
	}
	return nil
}
