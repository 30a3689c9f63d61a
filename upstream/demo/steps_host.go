package demo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const refusingHook = "#!/bin/sh\necho 'this repository does not accept pushes' >&2\nexit 1\n"

func (w *Worker) preReceiveHook() string { return filepath.Join(w.RemoteDir(), "hooks", "pre-receive") }

func (w *Worker) indexLock() string { return filepath.Join(w.gitStore().gitDir(), "index.lock") }

func createNew(name, content string, perm fs.FileMode) error {
	if exists(name) {
		return impossible("%s exists already", name)
	}
	return impossibleIfMissing(os.WriteFile(name, []byte(content), perm))
}

func removeExisting(name string) error { return impossibleIfMissing(os.Remove(name)) }

func impossibleIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return impossible("%v", err)
	}
	return err
}

func (w *Worker) truncateFile(file string) error {
	data, err := os.ReadFile(w.inStore(file))
	if err != nil {
		return impossibleIfMissing(err)
	}
	return writeFileAt(w.inStore(file), data[:len(data)/2], w.storeTime())
}

func (w *Worker) checkOutFile(file string) error {
	err := w.gitStore().git("checkout", "HEAD", "--", file)
	if _, refused := exitStatus(err); refused {
		return impossible("%v", err)
	}
	if err != nil {
		return err
	}
	return os.Chtimes(w.inStore(file), w.storeTime(), w.storeTime())
}

func (w *Worker) forgetHash(repo string) error { return w.replaceHash(repo, "") }

// skip leaves app.db as one from another host would: it has a hash that this store lacks.
func (w *Worker) skip(repo string) error {
	src, err := w.source(repo)
	if err != nil {
		return err
	}
	return w.replaceHash(repo, src.head.id())
}

func (w *Worker) replaceHash(repo, hash string) error {
	saved, err := w.hashes.load()
	if err != nil {
		return err
	}
	if _, known := saved[repo]; !known {
		return impossible("no hash of %s is saved", repo)
	}
	saved[repo] = hash
	return w.hashes.save(saved)
}
