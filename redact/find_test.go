package redact

import (
	"slices"
	"testing"
)

func TestFind(t *testing.T) {
	r := New(nil, mustParse(t, `pin=(?P<door_pin>\d+)`)...)
	got := r.Find("é " + githubToken() + "\nPASSWORD=hunter2 token=[REDACTED:secret] pin=1234")
	want := []Finding{{3, 43, "github-token"}, {53, 60, "password"}, {89, 93, "door-pin"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := r.Find("nothing here"); got != nil {
		t.Errorf("clean text: got %v", got)
	}
}
