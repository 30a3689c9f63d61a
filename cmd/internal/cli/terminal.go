package cli

import "os"

// IsTerminal reports whether f is a terminal on which a line can be rewritten.
func IsTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
}
