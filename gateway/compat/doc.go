// Package compat holds only tests. They check that what worked with the last
// release still works: its Go API, its tools, resources and prompts, and the
// files that it stored.
//
// The tests compare today's code with testdata/release, which
// .ci/record-release makes by running the release. They need no git history.
// See docs/compatibility.md.
package compat
