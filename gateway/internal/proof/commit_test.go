package proof

import (
	"testing"
	"time"

	"github-backup-mcp/upstream/github"
)

func TestAMergedBranchIsNotTakenForTheClone(t *testing.T) {
	stored := time.Now()
	commits := []github.Commit{
		{ID: "merge", Parent: "cloned", Date: stored.Add(time.Hour)},
		{ID: "branch", Parent: "recorded", Date: stored.Add(-time.Second)},
		{ID: "cloned", Parent: "recorded", Date: stored.Add(-time.Minute)},
		{ID: "recorded", Date: stored.Add(-time.Hour)},
	}
	if id, others := laterCommit(Claim{Commit: "recorded", StoredAt: stored}, commits); id != "cloned" || others {
		t.Errorf("got %s, and others %t", id, others)
	}
}
