package demo

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// savedHashes holds the commit that the worker last backed up for each repository.
type savedHashes interface {
	load() (map[string]string, error)
	save(map[string]string) error
}

type memoryHashes struct{ hashes map[string]string }

func (m *memoryHashes) load() (map[string]string, error) {
	hashes := map[string]string{}
	maps.Copy(hashes, m.hashes)
	return hashes, nil
}

func (m *memoryHashes) save(hashes map[string]string) error {
	m.hashes = hashes
	return nil
}

// sqliteHashes keeps the hashes in a database like the real worker's, through the sqlite3 program.
type sqliteHashes struct{ path string }

func (s sqliteHashes) execute(sql string) (string, error) {
	cmd := exec.Command("sqlite3", "-init", os.DevNull, "-batch", "-bail", s.path)
	cmd.Stdin = strings.NewReader("PRAGMA synchronous = OFF;\n" +
		"CREATE TABLE IF NOT EXISTS repos (id INTEGER PRIMARY KEY, full_name TEXT UNIQUE, latest_commit_hash TEXT);\n" + sql)
	return output(cmd)
}

func (s sqliteHashes) load() (map[string]string, error) {
	out, err := s.execute("SELECT json_group_object(full_name, latest_commit_hash) FROM repos;")
	if err != nil {
		return nil, err
	}
	var hashes map[string]string
	if err := json.Unmarshal([]byte(out), &hashes); err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.path, err)
	}
	return hashes, nil
}

func (s sqliteHashes) save(hashes map[string]string) error {
	quote := strings.NewReplacer("'", "''").Replace
	var sql strings.Builder
	sql.WriteString("BEGIN; DELETE FROM repos;\n")
	for _, repo := range slices.Sorted(maps.Keys(hashes)) {
		fmt.Fprintf(&sql, "INSERT INTO repos (full_name, latest_commit_hash) VALUES ('%s', '%s');\n", quote(repo), quote(hashes[repo]))
	}
	_, err := s.execute(sql.String() + "COMMIT;")
	return err
}
