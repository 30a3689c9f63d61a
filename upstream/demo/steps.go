package demo

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// ErrImpossibleStep is wrapped by the error of a known step that cannot happen
// now, such as deleting a repository that does not exist.
var ErrImpossibleStep = errors.New("impossible step")

func impossible(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrImpossibleStep, fmt.Sprintf(format, args...))
}

// Do takes one step: its name, then its arguments. A REPO is owner/name. A step
// with several REPOs or FILEs acts on each in turn, and stops at the first error.
//
// Runs of the worker:
//
//	run
//	run_killed [REPO]                killed after its attempt at REPO, or before any
//	run_killed_while_cloning REPO
//
// On GitHub:
//
//	create REPO...                   with one commit
//	create_empty REPO...
//	delete REPO...
//	rename REPO NEW                  also a transfer, if the owner differs
//	commit REPO...                   adds a line to CHANGELOG.md
//	commit_on_branch REPO...
//	commit_during_clone REPO...      between the next reading of its head and its clone
//	tag REPO...
//	force_push REPO [PATH...]        replaces the last commit, and loses those files
//	undo_commit REPO...              force-pushes the commit before the last
//	remove_default_branch REPO...    so that HEAD names no branch
//	restore_default_branch REPO...
//	add_lfs_pointer REPO...
//	add_submodule REPO...
//	grow_past_limit REPO...          adds a file larger than WorkerOptions.SizeLimit
//	shrink REPO...                   removes that file
//	make_private REPO...
//
// Faults, and what undoes them:
//
//	hide, show REPO...                       not in the worker's listing
//	lock, unlock REPO...                     listed, but unreadable
//	block, unblock REPO...                   by GitHub, for the worker and the API alike
//	break_clone, fix_clone REPO...           the head can be read, but cloning fails
//	break_archive, fix_archive REPO...       tar fails
//	store_refuses_pushes, store_accepts_pushes
//	leave_index_lock, remove_index_lock
//	truncate_file, remove_file FILE...       a file in the store's folder
//	check_out_file FILE...                   from the store's HEAD
//	forget_hash REPO...                      so that the next run backs it up
//	skip REPO...                             saves its head's hash, so that runs skip it unstored
func (w *Worker) Do(step ...string) error {
	if len(step) == 0 {
		return errors.New("a step needs a name")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	do := steps[step[0]]
	if do == nil {
		return fmt.Errorf("unknown step %q", step[0])
	}
	if err := do(w, step[1:]); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(step, " "), err)
	}
	return nil
}

type stepFunc func(w *Worker, args []string) error

var steps = map[string]stepFunc{
	"run":                      noArguments(func(w *Worker) error { return w.runOnce(nil) }),
	"run_killed":               (*Worker).runKilled,
	"run_killed_while_cloning": (*Worker).runKilledWhileCloning,

	"create":                 forEach((*Worker).create),
	"create_empty":           forEach((*Worker).createEmpty),
	"delete":                 forEach((*Worker).delete),
	"rename":                 (*Worker).rename,
	"commit":                 forEachSource((*Worker).commitChange),
	"commit_on_branch":       forEachSource((*Worker).commitOnBranch),
	"commit_during_clone":    setFlag(true, func(s *source) *bool { return &s.pushDuringClone }),
	"tag":                    forEachSource((*Worker).tag),
	"force_push":             (*Worker).forcePush,
	"remove_default_branch":  forEachSource((*Worker).removeDefaultBranch),
	"restore_default_branch": forEachSource((*Worker).restoreDefaultBranch),
	"undo_commit":            forEachSource((*Worker).undoCommit),
	"add_lfs_pointer":        forEachSource((*Worker).addLFSPointer),
	"add_submodule":          forEachSource((*Worker).addSubmodule),
	"grow_past_limit":        forEachSource((*Worker).growPastLimit),
	"shrink":                 forEachSource((*Worker).shrink),
	"make_private":           setFlag(true, func(s *source) *bool { return &s.private }),

	"block":         setFlag(true, func(s *source) *bool { return &s.blocked }),
	"unblock":       setFlag(false, func(s *source) *bool { return &s.blocked }),
	"hide":          setFlag(true, func(s *source) *bool { return &s.hidden }),
	"show":          setFlag(false, func(s *source) *bool { return &s.hidden }),
	"lock":          setFlag(true, func(s *source) *bool { return &s.locked }),
	"unlock":        setFlag(false, func(s *source) *bool { return &s.locked }),
	"break_clone":   setFlag(true, func(s *source) *bool { return &s.cloneFails }),
	"fix_clone":     setFlag(false, func(s *source) *bool { return &s.cloneFails }),
	"break_archive": setFlag(true, func(s *source) *bool { return &s.archivingFails }),
	"fix_archive":   setFlag(false, func(s *source) *bool { return &s.archivingFails }),

	"store_refuses_pushes": noArguments(func(w *Worker) error { return createNew(w.preReceiveHook(), refusingHook, 0o755) }),
	"store_accepts_pushes": noArguments(func(w *Worker) error { return removeExisting(w.preReceiveHook()) }),
	"leave_index_lock":     noArguments(func(w *Worker) error { return createNew(w.indexLock(), "", 0o644) }),
	"remove_index_lock":    noArguments(func(w *Worker) error { return removeExisting(w.indexLock()) }),
	"truncate_file":        forEachFile((*Worker).truncateFile),
	"remove_file":          forEachFile(func(w *Worker, file string) error { return removeExisting(w.inStore(file)) }),
	"check_out_file":       forEachFile((*Worker).checkOutFile),
	"forget_hash":          forEach((*Worker).forgetHash),
	"skip":                 forEach((*Worker).skip),
}

func noArguments(do func(*Worker) error) stepFunc {
	return func(w *Worker, args []string) error {
		if len(args) > 0 {
			return errors.New("the step takes no arguments")
		}
		return do(w)
	}
}

func forEach(do func(w *Worker, arg string) error) stepFunc {
	return func(w *Worker, args []string) error {
		if len(args) == 0 {
			return errors.New("the step needs an argument")
		}
		for _, arg := range args {
			if err := do(w, arg); err != nil {
				return err
			}
		}
		return nil
	}
}

func forEachSource(do func(*Worker, *source) error) stepFunc {
	return forEach(func(w *Worker, repo string) error {
		src, err := w.source(repo)
		if err != nil {
			return err
		}
		return do(w, src)
	})
}

func forEachFile(do func(w *Worker, file string) error) stepFunc {
	return forEach(func(w *Worker, file string) error {
		if !filepath.IsLocal(file) {
			return fmt.Errorf("%q is not a name in the store's folder", file)
		}
		return do(w, file)
	})
}

func setFlag(value bool, flag func(*source) *bool) stepFunc {
	return forEachSource(func(_ *Worker, src *source) error {
		if *flag(src) == value {
			return impossible("it would change nothing")
		}
		*flag(src) = value
		return nil
	})
}

func (w *Worker) runKilled(args []string) error {
	switch len(args) {
	case 0:
		return w.runOnce(&kill{})
	case 1:
		return w.runOnce(&kill{repo: args[0]})
	}
	return errors.New("the step takes at most one repository")
}

func (w *Worker) runKilledWhileCloning(args []string) error {
	if len(args) != 1 {
		return errors.New("the step takes one repository")
	}
	return w.runOnce(&kill{repo: args[0], whileCloning: true})
}
