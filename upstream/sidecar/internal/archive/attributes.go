package archive

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github-backup-mcp/openapi"
)

// maxAttributeRules bounds the work of matching each file.
const maxAttributeRules = 1000

// attributes is what an archive's .gitattributes files say of conversions on checkout.
type attributes struct {
	usesLFS   bool
	reencoded []string // globs
	lineEnds  []lineEndRule
	// crlfAnywhere is set by a rule for CRLF that is not understood here, and so may apply to any file.
	crlfAnywhere bool
}

type lineEndRule struct {
	glob  string
	depth int  // of its .gitattributes; a deeper one wins, and then a later line
	crlf  bool // and not LF
}

func (a *attributes) add(dir, text string) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") || len(fields[0]) > maxPathBytes {
			continue
		}
		has := func(names ...string) bool {
			return slices.ContainsFunc(fields[1:], func(f string) bool { return slices.Contains(names, f) })
		}
		glob := fields[0]
		if !strings.Contains(glob, "/") { // such a pattern matches at any depth
			glob = "**/" + glob
		}
		glob = path.Join(dir, glob)

		a.usesLFS = a.usesLFS || has("filter=lfs")
		if strings.Contains(line, "working-tree-encoding=") && len(a.reencoded) < maxAttributeRules {
			a.reencoded = append(a.reencoded, glob)
		}
		// Quoted patterns, macros and braces do not mean to git what they do in a glob.
		understood := !strings.ContainsAny(fields[0], `"{`) && !strings.Contains(fields[0], "[:") && !strings.HasPrefix(fields[0], "[attr]")
		switch crlf := has("eol=crlf"); {
		case !understood || len(a.lineEnds) == maxAttributeRules:
			a.crlfAnywhere = a.crlfAnywhere || crlf
		case crlf || has("eol=lf"):
			a.lineEnds = append(a.lineEnds, lineEndRule{glob, strings.Count(path.Join(dir, "x"), "/"), crlf})
		}
	}
}

// apply keeps only the conversions that git can have made of this file.
func (a *attributes) apply(file hashedFile) openapi.FileBlob {
	blob := file.FileBlob
	if !a.usesLFS {
		blob.LFSPointer = ""
	}
	if blob.MinSize == 0 { // its lines do not all end in CRLF
		return blob
	}
	var rule *lineEndRule
	for i, r := range a.lineEnds {
		if (rule == nil || r.depth >= rule.depth) && doublestar.MatchUnvalidated(r.glob, blob.Path) {
			rule = &a.lineEnds[i]
		}
	}
	// Without a rule, the worker's own core.autocrlf may convert a file, but never one with mixed line ends.
	if a.crlfAnywhere || rule == nil || rule.crlf {
		blob.Unconverted = slices.Concat(blob.Unconverted, file.withLF)
	}
	if !a.crlfAnywhere && (rule == nil || !rule.crlf) {
		blob.MinSize, blob.MaxSize = 0, 0
	}
	return blob
}
