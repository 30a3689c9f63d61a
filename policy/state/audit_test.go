package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/policy"
)

// trail follows Activity to the end, and returns the request IDs, oldest first.
func (w fixture) trail(caller string, limit int) []string {
	var ids []string
	for page := (Page{More: true}); page.More; {
		page = must(w.Activity(w.t.Context(), caller, page.Next, limit))
		for _, e := range page.Entries {
			if e.Tool == "" || e.Caller == SystemCaller { // not the entries of tokens and decisions
				ids = append(ids, e.RequestID)
			}
		}
	}
	slices.Reverse(ids)
	return ids
}

func TestPagingLosesAndRepeatsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		callers := []string{"env", "token:a", "token:ab", `oidc:<"é">`}
		want := map[string][]string{}
		for i := range 600 {
			e := Entry{RequestID: strconv.Itoa(i), Caller: callers[random.IntN(4)], Context: callers[random.IntN(4)]}
			want[""], want[e.Caller] = append(want[""], e.RequestID), append(want[e.Caller], e.RequestID)
			if i%190 != 7 {
				w.Record(e)
				continue
			}
			e.Arguments = must(json.Marshal(strings.Repeat("\n", random.IntN(2*logChunk))))
			wantErr(t, "RecordDurably", w.RecordDurably(t.Context(), e), nil)
			w.advanceClock(24 * time.Hour)
		}
		for caller, ids := range want {
			for _, limit := range []int{17, len(ids), 1000} {
				equal(t, "trail of "+caller, strings.Join(w.trail(caller, limit), " "), strings.Join(ids, " "))
			}
			equal(t, "More after the last entry", must(w.Activity(t.Context(), caller, "", len(ids))).More, false)
		}
		position := must(w.Activity(t.Context(), "", "", 5)).Entries[2].Position
		w.Record(Entry{RequestID: "later"})
		equal(t, "before the third newest", must(w.Activity(t.Context(), "", position, 1)).Entries[0].RequestID, "596")
		for _, bad := range []string{"x", "../lock.1", "2026-01-01.-1", "0-0", "1-"} {
			wantErr(t, bad, errOf(w.Activity(t.Context(), "", bad, 1)), ErrBadPosition)
		}
	})
}

func TestLongSearchGivesUpAndCanGoOn(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		w.Record(Entry{RequestID: "needle", Caller: "rare"})
		hay := must(w.encode(Entry{Caller: "busy", Context: strings.Repeat("x", maxScanBytes/16)}))
		wantErr(t, "flush", w.flush(t.Context(), nil), nil)
		for range 17 {
			wantErr(t, "flush", w.flush(t.Context(), hay), nil)
		}
		page := must(w.Activity(t.Context(), "rare", "", 5))
		equal(t, "gave up with nothing", page.GaveUp && page.More && len(page.Entries) == 0, true)
		equal(t, "going on", must(w.Activity(t.Context(), "rare", page.Next, 5)).Entries[0].RequestID, "needle")
	})
}

func TestRecordReachesTheStoreByItself(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		other := w.replica()
		for n := range 2 {
			w.Record(Entry{})
			eventually(t, "a flush", func() bool { return len(other.trail("", 9)) == n+1 })
		}
		w.race(func(_ fixture, i int) bool { w.Record(Entry{RequestID: strconv.Itoa(i)}); return true })
		wantErr(t, "Close", w.Close(), nil)
		equal(t, "entries after Close", len(other.trail("", 9)), 34)
	})
}

func TestTokensAndDecisionsAreAudited(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		w.config.Operator = "cli:ops"
		ctx, cli := t.Context(), w.replica()
		_, token := cli.mint("bot", policy.Agent, 0)
		own := askFor("own")
		own.Mode = policy.Confirm
		must(w.Decide(ctx, w.request(own).ID, bot, true, ""))
		yes := w.approved(askFor("a"))
		no := must(w.Decide(ctx, w.request(askFor("b")).ID, alice, false, "not redacted"))
		wantErr(t, "a second decision", errOf(w.Decide(ctx, no.ID, alice, true, "")), ErrAlreadyDecided)
		must(w.RevokeToken(ctx, "bot"))

		var got strings.Builder
		for _, e := range slices.Backward(must(w.replica().Activity(ctx, "", "", 9)).Entries) {
			fmt.Fprintf(&got, "%s %s %s [%s] %s\n", e.Caller, e.Tool, e.Outcome, e.ApprovalID, e.Context)
		}
		equal(t, "trail", got.String(), fmt.Sprintf(`cli:ops token minted [] token:bot, role agent, ID %[1]s
token:alice approvals approved [%[2]s] trigger_backup_run, asked by token:bot
token:alice approvals denied [%[3]s] trigger_backup_run, asked by token:bot
cli token revoked [] token:bot, role agent, ID %[1]s
`, token.ID, yes.ID, no.ID))
		equal(t, "entries that an agent sees", len(must(w.Activity(ctx, bot.ID, "", 9)).Entries), 0)
	})
}

func TestDecidingOnesOwnRequestIsAudited(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		id := w.request(askFor("a")).ID
		wantErr(t, "Decide", errOf(w.Decide(t.Context(), id, policy.Caller{ID: bot.ID, Role: policy.Approver}, true, "")), ErrNotAllowed)
		e := must(w.Activity(t.Context(), "", "", 1)).Entries[0]
		equal(t, "entry", e.Caller+" "+e.Outcome+" "+e.ApprovalID, bot.ID+" forbidden "+id)
	})
}

// A shell often lacks the server's settings, so its retention may be shorter.
func TestManagingTokensTrimsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		wantErr(t, "RecordDurably", w.RecordDurably(t.Context(), Entry{RequestID: "old"}), nil)
		w.advanceClock(72 * time.Hour)
		short := w
		short.config.AuditRetention = time.Hour
		cli := short.replica()
		cli.mint("bot", policy.Agent, 0)
		wantErr(t, "Close", cli.Close(), nil)
		equal(t, "trail", sorted(w.trail("", 9)), "old")
	})
}

func TestRetention(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		stored := func() (n int) {
			wantErr(t, "sweep", w.sweep(t.Context()), nil)
			wantErr(t, "scanLog", w.store.scanLog(t.Context(), "", func(string, []byte) bool { n++; return true }), nil)
			return n
		}
		wantErr(t, "RecordDurably", w.RecordDurably(t.Context(), Entry{}), nil)
		w.advanceClock(defaultRetention - time.Minute)
		equal(t, "stored just inside", stored(), 1)
		w.advanceClock(2 * time.Minute)
		equal(t, "shown just outside", len(w.trail("", 9)), 0)
		w.advanceClock(24 * time.Hour)
		equal(t, "stored a day later", stored(), 0)
	})
}

func TestOutageKeepsWhatFitsAndOwnsUpToTheRest(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "file")
	wantErr(t, "WriteFile", os.WriteFile(obstacle, nil, 0o600), nil)
	var log bytes.Buffer
	w := newFixture(t, Config{Dir: filepath.Join(obstacle, "state"), Log: slog.New(slog.NewTextHandler(&log, nil))})
	for i := range 10 {
		w.Record(Entry{RequestID: strconv.Itoa(i), Caller: "env", Context: strings.Repeat("x", maxBufferBytes/8)})
		wantErr(t, "RecordDurably", w.RecordDurably(t.Context(), Entry{RequestID: "refused", Caller: "env"}), ErrUnavailable)
	}
	wantErr(t, "Remove", os.Remove(obstacle), nil)
	page := must(w.Activity(t.Context(), "env", "", 20))
	equal(t, "entries", len(page.Entries), 8)
	equal(t, "note", page.Entries[0].Context, "3 entries before this one could not be stored.")
	equal(t, "last kept", page.Entries[1].RequestID, "6")
	wantErr(t, "Close", w.Close(), nil)
	equal(t, "complaints", strings.Count(log.String(), "falling behind"), 1)
}

func TestTornLineCostsNoOtherEntry(t *testing.T) {
	w := newFixture(t, stores["dir"](t))
	line := must(w.encode(Entry{RequestID: "torn"}))
	var want []string
	for cut := 1; cut < len(line)-1; cut += 9 {
		want = append(want, strconv.Itoa(cut))
		wantErr(t, "RecordDurably", w.RecordDurably(t.Context(), Entry{RequestID: strconv.Itoa(cut)}), nil)
		wantErr(t, "appendLog", w.store.appendLog(t.Context(), w.now(), [][]byte{line[:cut]}, false), nil)
	}
	equal(t, "trail", strings.Join(w.trail("", 3), " "), strings.Join(want, " "))
}

// BenchmarkRecord counts the flushes too: it waits for one before the buffer can fill.
func BenchmarkRecord(b *testing.B) {
	e := Entry{RequestID: "0123456789abcdef", Caller: "token:bot", Tool: "list_backup_runs", Decision: "allow", Outcome: "ok"}
	for name, config := range stores {
		w := newFixture(b, config(b))
		b.Run(name+"/buffered", func(b *testing.B) {
			b.ReportAllocs()
			for i := 1; b.Loop(); i++ {
				if w.Record(e); i%2000 == 0 {
					must(0, w.flush(b.Context(), nil))
				}
			}
		})
		b.Run(name+"/durable", func(b *testing.B) {
			for b.Loop() {
				must(0, w.RecordDurably(b.Context(), e))
			}
		})
	}
}
