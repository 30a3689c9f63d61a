package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/sidecar/offline"
)

const (
	redrawInterval = 100 * time.Millisecond
	eraseLine      = "\r\x1b[K"
)

// A progressLine is the last line of a terminal, and does nothing elsewhere.
type progressLine struct {
	terminal *os.File // nil if there is none
	archives int      // 0 if only one is restored

	mu       sync.Mutex
	finished int
	drawnAt  time.Time
}

func newProgressLine(f *os.File) *progressLine {
	if !cli.IsTerminal(f) {
		f = nil
	}
	return &progressLine{terminal: f}
}

func (l *progressLine) update(p offline.Progress) {
	if l.terminal == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.drawnAt) < redrawInterval {
		return
	}
	l.drawnAt = time.Now()
	text := fmt.Sprintf("%.30s: %s", printable(p.Archive), count(p.FilesDone, "file"))
	if p.VersionsTotal > 1 {
		text += fmt.Sprintf(", %d of %d versions", p.VersionsDone, p.VersionsTotal)
	}
	if l.archives > 0 {
		text = fmt.Sprintf("[%d/%d] %s", l.finished, l.archives, text)
	}
	fmt.Fprintf(l.terminal, "%s%.79s", eraseLine, text) // a line that wraps cannot be erased
}

// finish counts one archive, and clears the line for what report prints.
func (l *progressLine) finish(report func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished++
	if !l.drawnAt.IsZero() {
		fmt.Fprint(l.terminal, eraseLine)
		l.drawnAt = time.Time{}
	}
	report()
}

// printable keeps text from the store on one line, and from commanding a terminal.
func printable(text string) string {
	return strings.ReplaceAll(redact.Visible(strings.TrimSpace(text)), "\n", " ")
}

func printJSON(v any) {
	line, _ := json.Marshal(v) // our own types always encode
	fmt.Println(redact.VisibleJSON(line))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
