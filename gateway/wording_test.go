package gateway_test

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/redact"
)

// The gateway's own messages are redacted too, so "; pass %s" would hide the
// very value that the caller is told to use.
func TestNoMessageLosesAValueToRedaction(t *testing.T) {
	secrets := redact.New(nil)
	commit := fmt.Sprintf("%.20x", sha256.Sum256(nil))
	verb := regexp.MustCompile(`%(\[\d\])?[sv]`)
	check := func(node ast.Node) {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			return
		}
		format := rig.Must(strconv.Unquote(literal.Value))(t)
		if strings.HasSuffix(format, " ") { // a value is appended
			format += "%s"
		}
		if strings.Count(format, " ") < 3 { // not a sentence
			return
		}
		for _, value := range []string{commit, "acme/api-v2"} {
			message := verb.ReplaceAllString(format, value)
			if got, _ := secrets.String(message); strings.Count(got, value) < strings.Count(message, value) {
				t.Errorf("the message %s would be sent as %q", literal.Value, got)
				break
			}
		}
	}
	for _, dir := range []string{".", "../policy", "../upstream"} {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for node := range ast.Preorder(rig.Must(parser.ParseFile(token.NewFileSet(), path, nil, 0))(t)) {
					check(node)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
