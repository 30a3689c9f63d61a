package compat

import (
	"bytes"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"

	"github-backup-mcp/gateway/internal/rig"
)

const module = "github-backup-mcp"

var publicPackages = []string{"gateway", "openapi", "policy", "policy/state", "redact", "upstream", "upstream/demo", "upstream/sidecar"}

func TestGoAPI(t *testing.T) {
	var released []*types.Package
	for _, name := range publicPackages {
		released = append(released, importAPI(t, module+"/"+name, readFixture(t, apiFixture(name))))
	}
	for _, change := range incompatibleChanges(released, loadPackages(t, "../..", publicPackages...)) {
		t.Error(change)
	}
}

func apiFixture(pkg string) string { return "api/" + strings.ReplaceAll(pkg, "/", "-") + ".export" }

// loadPackages returns the types of the named packages of the module in dir.
func loadPackages(t *testing.T, dir string, names ...string) map[string]*types.Package {
	t.Helper()
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, "./"+name)
	}
	config := &packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}
	byPath := map[string]*types.Package{}
	for _, pkg := range rig.Must(packages.Load(config, patterns...))(t) {
		if len(pkg.Errors) > 0 {
			t.Fatalf("loading %s: %v", pkg.ID, pkg.Errors)
		}
		byPath[pkg.PkgPath] = pkg.Types
	}
	return byPath
}

// exportAPI returns a package's export data, without source positions.
func exportAPI(t *testing.T, pkg *types.Package) []byte {
	var data bytes.Buffer
	check(t, gcexportdata.Write(&data, token.NewFileSet(), pkg))
	return data.Bytes()
}

func importAPI(t *testing.T, path string, data []byte) *types.Package {
	return rig.Must(gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, path))(t)
}

// incompatibleChanges returns what apidiff finds, once moved types are put
// back. It modifies current.
func incompatibleChanges(released []*types.Package, current map[string]*types.Package) []string {
	for _, old := range released {
		undoMoves(old, current[old.Path()])
	}
	var changes []string
	for _, old := range released {
		for _, change := range apidiff.Changes(old, current[old.Path()]).Changes {
			if !change.Compatible {
				changes = append(changes, old.Path()+": "+change.Message)
			}
		}
	}
	return changes
}

// undoMoves gives each type that moved to another package, and left an alias
// behind, its released package and name again.
//
// Across packages, apidiff compares types by name alone. It would report every
// use of a moved type as a break, and would not look at the type's fields and
// methods or at the values of its constants. After undoMoves it does look.
func undoMoves(old, current *types.Package) {
	for _, name := range old.Scope().Names() {
		before, _ := old.Scope().Lookup(name).(*types.TypeName)
		after, _ := current.Scope().Lookup(name).(*types.TypeName)
		if before == nil || after == nil || !before.Exported() || before.IsAlias() || !after.IsAlias() {
			continue
		}
		if moved, ok := types.Unalias(after.Type()).(*types.Named); ok && moved.Obj().Pkg() != current {
			*moved.Obj() = *types.NewTypeName(token.NoPos, current, name, moved.Origin())
		}
	}
}

// TestGoAPICheckFindsBreaks tries the check on a small module whose types have
// moved, first as it is and then with one break at a time.
func TestGoAPICheckFindsBreaks(t *testing.T) {
	const before = `
-- a/a.go --
package a
type Code string
const Busy Code = "busy"
type Error struct { Code Code; Sent bool }
func (Error) Error() string { return "" }
func Retry(int) {}
-- b/b.go --
package b
import "example/a"
func Classify(a.Error) a.Code { return "" }
`
	const after = `
-- leaf/leaf.go --
package leaf
type Kind string
type Other string
const Busy Kind = "busy"
type Error struct { Code Kind; Sent bool }
func (Error) Error() string { return "" }
-- a/a.go --
package a
import "example/leaf"
type Code = leaf.Kind
type Error = leaf.Error
const Busy = leaf.Busy
func Retry(int) {}
func Added() {}
-- b/b.go --
package b
import "example/leaf"
func Classify(leaf.Error) leaf.Kind { return "" }
`
	load := func(t *testing.T, files string) map[string]*types.Package {
		dir := filepath.Join(t.TempDir(), "example")
		archive := txtar.Parse(fmt.Appendf(nil, "-- go.mod --\nmodule example\ngo 1.26%s", files))
		check(t, os.CopyFS(dir, rig.Must(txtar.FS(archive))(t)))
		return loadPackages(t, dir, "a", "b")
	}
	original := load(t, before)
	for _, c := range []struct{ name, from, to, want string }{
		{"only moved", "", "", ""},
		{"function removed", "func Retry(int) {}", "", "Retry: removed"},
		{"constant's value", `"busy"`, `"idle"`, "Busy: value changed"},
		{"field of a moved type", "; Sent bool", "", "Error.Sent: removed"},
		{"method of a moved type", "Error() string", "Text() string", "Error.Error: removed"},
		{"moved type is no longer comparable", "Sent bool", "Sent bool; notes []string", "comparable"},
		{"copy in place of an alias", "type Error = leaf.Error", "type Error leaf.Error", "Classify: changed"},
		{"alias of the wrong type", "Code = leaf.Kind", "Code = leaf.Other", "Classify: changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var released []*types.Package
			for path, pkg := range original {
				released = append(released, importAPI(t, path, exportAPI(t, pkg)))
			}
			wantFinding(t, incompatibleChanges(released, load(t, strings.Replace(after, c.from, c.to, 1))), c.want)
		})
	}
}
