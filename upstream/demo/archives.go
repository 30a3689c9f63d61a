package demo

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// WriteArchives writes small real archives of [Sample]'s repositories into dir,
// and returns the size of each repository's file. Most are the worker's
// <name>.tar.gz. One is <owner>__<repo>.tar.gz, and one <owner>__<repo>.bundle
// if git is on the PATH. Some have a checksum beside them.
func WriteArchives(dir string) (sizes map[string]int64, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, err = exec.LookPath("git")
	hasGit := err == nil
	made := time.Now().Add(-sampleAge).Truncate(time.Second)
	sizes = map[string]int64{}
	written := map[string]int64{}
	for i, repo := range sampleRepos {
		name := path.Base(repo) + ".tar.gz"
		if size, taken := written[name]; taken {
			sizes[repo] = size
			continue
		}
		if repo == ownerRepo || repo == bundleRepo && hasGit {
			name = sampleFileNames[repo]
		}
		src := &source{head: newCommit(nil, "Start", made, sampleFiles(repo))}
		data, err := src.archive(repo, name, made)
		if err == nil {
			err = writeFileAt(filepath.Join(dir, name), data, made)
		}
		if err == nil && i%3 == 0 {
			err = writeChecksum(filepath.Join(dir, name), data, made)
		}
		if err != nil {
			return nil, fmt.Errorf("writing the sample archive %s: %w", name, err)
		}
		sizes[repo], written[name] = int64(len(data)), int64(len(data))
	}
	return sizes, nil
}

// archive returns the content of the repository's file, in the format that fileName has.
func (s *source) archive(repo, fileName string, clonedAt time.Time) ([]byte, error) {
	if strings.HasSuffix(fileName, ".bundle") {
		return s.bundle(), nil
	}
	return tarball(path.Base(repo), s.head.files(), clonedAt)
}

func writeFileAt(name string, data []byte, modified time.Time) error {
	if err := os.WriteFile(name, data, 0o644); err != nil {
		return err
	}
	return os.Chtimes(name, modified, modified)
}

// writeChecksum writes what sha256sum prints for an archive, beside it.
func writeChecksum(archive string, data []byte, modified time.Time) error {
	line := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(data), filepath.Base(archive))
	return writeFileAt(archive+".sha256", line, modified)
}

// sampleFileNames are the archives that are named as the backup system's specification says, not as its worker does.
var sampleFileNames = map[string]string{bundleRepo: "acme__cli.bundle", ownerRepo: "globex__data-pipeline.tar.gz"}

// logo returns a binary file whose size depends on the repository: 20 to 275 times unit.
func logo(repo string, unit int64) File {
	units := 20 + int64(sha256.Sum256([]byte(repo))[0])
	return File{"assets/logo.bin", randomContent(repo, units*unit), Regular}
}

func sampleFiles(repo string) []File {
	files := []File{
		{".gitignore", "/build/\n*.log\n", Regular},
		{"README.md", "# " + repo + "\n\nA sample repository. Build it with `scripts/build.sh`.\n", Regular},
		logo(repo, 100),
		{"docs/index.md", "../README.md", Symlink},
		{"scripts/build.sh", "#!/bin/sh\nexec go build -o build/ ./src\n", Executable},
		{"src/main.go", "package main\n\nfunc main() {\n\tprintln(\"Hello from " + repo + "\")\n}\n", Regular},
	}
	if repo == dotenvRepo {
		files = append(files, File{".env", "PORT=8080\nGITHUB_TOKEN=" + SampleToken() +
			"\nDATABASE_URL=postgresql://auth:" + fakeHash("password", 0)[:20] + "@db.example.com/auth\n", Regular})
	}
	return files
}
