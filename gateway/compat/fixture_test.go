package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
)

// releaseDir holds what the release produced. Only TestRecord writes to it.
const releaseDir = "testdata/release"

func readFixture(t *testing.T, name string) []byte {
	t.Helper()
	return rig.Must(os.ReadFile(filepath.Join(releaseDir, name)))(t)
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.300s", err, data)
	}
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	return rig.Must(json.Marshal(value))(t)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFinding wants a finding that contains want or, if want is empty, none.
func wantFinding(t *testing.T, findings []string, want string) {
	t.Helper()
	got := strings.Join(findings, "\n")
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("got the findings %q, want %q", got, want)
	}
}
