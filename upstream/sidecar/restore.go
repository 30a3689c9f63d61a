package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/restore"
)

// maxRestoreBodyBytes fits the most versions, each with the longest name and IDs.
const maxRestoreBodyBytes = restore.MaxVersions * 440

// openRestores checks the restore settings, and sets up the jobs.
func (s *Server) openRestores(c Config, archiveDir, stateDir string) (err error) {
	config := restore.Config{Archives: s.archives, StateDir: filepath.Join(stateDir, "restores-v1"), Log: s.log}
	if c.RestoreRemote != "" {
		if config.Remote, err = restore.ParseRemote(c.RestoreRemote); err != nil {
			return fmt.Errorf("SIDECAR_RESTORE_REMOTE %w", err)
		}
	}
	if c.RestoreDir != "" {
		if config.Dir, err = filepath.Abs(c.RestoreDir); err != nil {
			return err
		}
		if host.IsInside(config.Dir, archiveDir) {
			return errors.New("SIDECAR_RESTORE_PATH: must lie outside BACKUP_ARCHIVE_PATH, which the sidecar only reads")
		}
	}
	if s.restores, err = restore.NewJobs(config); err != nil {
		return fmt.Errorf("SIDECAR_RESTORE_PATH: %w", err)
	}
	return nil
}

func (s *Server) planRestore(r *http.Request, _ []byte) (openapi.RestorePlan, error) {
	return s.restores.Plan(r.URL.Query().Get("repo"))
}

func (s *Server) startRestore(_ *http.Request, body []byte) (openapi.RestoreJob, error) {
	var in openapi.RestoreInput
	decoder := json.NewDecoder(bytes.NewReader(body))
	// A misspelt commit must not turn into a restore of the newest version.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil || !json.Valid(body) {
		return openapi.RestoreJob{}, refusal.Invalid.New("the body must be one JSON object with the strings repository and caller, the list versions and, if wanted, the boolean push")
	}
	return s.restores.Start(in)
}

func (s *Server) readRestore(r *http.Request, _ []byte) (openapi.RestoreJob, error) {
	return s.restores.Get(r.PathValue("id"))
}

func (s *Server) listRestores(*http.Request, []byte) (openapi.RestoreJobList, error) {
	jobs, err := s.restores.List()
	return openapi.RestoreJobList{Jobs: jobs}, err
}
