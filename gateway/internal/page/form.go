package page

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// A forged form is stopped twice: by where the browser says that it comes
// from, and by a field that only a page served under the cookie can hold.
const (
	proofField = "csrf"
	maxForm    = 32 << 10 // as much as a header, so any token fits
)

// sameOrigin does not trust MCP_ALLOWED_ORIGINS: agents run there.
func sameOrigin(public string) *http.CrossOriginProtection {
	origins := http.NewCrossOriginProtection()
	_ = origins.AddTrustedOrigin(public) // it fails only if there is none
	return origins
}

// readForm parses what was posted, or says why not.
func (v *visit) readForm() (refusal view, ok bool) {
	if v.r.Method != http.MethodPost {
		return view{}, true
	}
	if v.origins.Check(v.r) != nil {
		return v.message(http.StatusForbidden, "Refused", "This form was sent from another site, so nothing was done."), false
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return v.message(http.StatusRequestEntityTooLarge, "Too much text", fmt.Sprintf("A form may hold %d KiB, so nothing was done.", maxForm>>10)), false
	} else if err != nil {
		return v.message(http.StatusBadRequest, "Refused", "This form could not be read, so nothing was done."), false
	}
	return view{}, true
}

// proof is derived from the cookie, so no replica needs a key or a record of it.
func (v *visit) proof() string {
	sum := sha256.Sum256([]byte("form\x00" + v.cookie))
	return hex.EncodeToString(sum[:])
}

func (v *visit) proven() bool {
	return v.cookie != "" && subtle.ConstantTimeCompare([]byte(v.r.PostForm.Get(proofField)), []byte(v.proof())) == 1
}

// form posts to a path below /approvals.
func (v *visit) form(below string, children ...g.Node) g.Node {
	return h.Form(h.Method("post"), h.Action(v.link(below)),
		h.Input(h.Type("hidden"), h.Name(proofField), h.Value(v.proof())), g.Group(children))
}
