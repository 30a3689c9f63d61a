package page

import (
	"net/url"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/upstream/errcode"
)

const versionsShown = 10

type versions struct {
	Archive   string
	RemovedAt time.Time `json:"removed_at"`
	Total     int       `json:"total_versions"`
	Versions  []version
}

type version struct {
	Version, Owner string
	StoredAt       time.Time `json:"stored_at"`
	Size           int64     `json:"size_bytes"`
	Commit         string    `json:"source_commit"`
	Pushed         bool
	Integrity      string    `json:"integrity_status"`
	VerifiedAt     time.Time `json:"verified_at"`
	Proof          string
	ProvenAt       time.Time `json:"proof_at"`
}

func (req *request) versions(a answer[versions]) g.Node {
	const title = "Versions and proof"
	if a.failedWith(errcode.NotFound) {
		return emptySection(title, "The store has no version of it, so there is nothing to restore.")
	}
	return req.section(title, a.result, func() g.Node {
		older := req.link("/repository?"+url.Values{"name": {req.repositoryName()}, "cursor": {a.NextCursor}}.Encode()) + "#versions"
		return g.Group{h.ID("versions"),
			h.P(textf("The store has %s of ", prose.Count(a.data.Total, "version")), h.Code(text(a.data.Archive)), text("."),
				g.If(!a.data.RemovedAt.IsZero(), g.Group{text(" The file was removed on "), timestamp(a.data.RemovedAt), text(", and is only in the store's history.")})),
			h.Ol(h.Class("rows"), g.Map(a.data.Versions, version.row)),
			g.If(a.NextCursor != "", h.P(h.A(h.Href(older), text("Older versions")))),
			h.P(h.Class("quiet small"), text("To get a version back, ask your agent to restore it. Checks are shown as they were recorded; this page makes none.")),
		}
	})
}

func (v version) row() g.Node {
	checked := func(t tone, label string, at time.Time) g.Node {
		return h.Span(h.Class("badge "+string(t)), text(label+", "), timestamp(at))
	}
	integrity := badge(neutral, "not verified")
	switch v.Integrity {
	case "":
	case "VALID_UNCOMPROMISED":
		integrity = checked(good, "verified", v.VerifiedAt)
	case "VALID_NO_CHECKSUM":
		integrity = checked(neutral, "readable, no checksum", v.VerifiedAt)
	case "CORRUPT":
		integrity = checked(bad, "damaged", v.VerifiedAt)
	default:
		integrity = checked(caution, words(v.Integrity), v.VerifiedAt)
	}
	var proof g.Node
	switch v.Proof {
	case "":
	case "matches_github":
		proof = checked(good, "matches GitHub", v.ProvenAt)
	case "differs":
		proof = checked(bad, "differs from GitHub", v.ProvenAt)
	default:
		proof = h.Span(h.Class("badge"), text("not compared with GitHub"))
	}
	remote := badge(neutral, "pushed")
	if !v.Pushed {
		remote = badge(bad, "not pushed")
	}
	return h.Li(
		h.P(h.Class("line"), h.Strong(timestamp(v.StoredAt)), h.Span(text(prose.Bytes(v.Size))),
			h.Span(h.Class("end quiet small"), text("version "), h.Code(textf("%.12s", v.Version)),
				g.If(v.Commit != "", g.Group{text(" · commit "), h.Code(textf("%.7s", v.Commit))}))),
		h.P(h.Class("badges"), remote, integrity, proof, g.If(v.Owner != "", h.Span(h.Class("badge caution"), text("owner: "+v.Owner)))))
}
