package state

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/policy"
)

// TestMain lets the test binary play another process on the same store.
func TestMain(m *testing.M) {
	job := os.Getenv("STATE_TEST_JOB")
	if job == "" {
		os.Exit(m.Run())
	}
	ctx, s := context.Background(), must(Open(Config{Dir: os.Args[1], RedisURL: os.Args[2]}))
	claim := func(id string) {
		if must(s.Claim(ctx, id, time.Now().Add(time.Minute))) {
			must(0, s.RecordDurably(ctx, Entry{RequestID: id}))
			fmt.Println(id)
		}
	}
	switch job {
	case "claim":
		for id := range strings.FieldsSeq(string(must(io.ReadAll(os.Stdin)))) {
			claim(id)
		}
	case "churn":
		for range 1000 {
			a, _, err := s.Request(ctx, askFor(rand.Text()))
			claim(must(s.Decide(ctx, must(a, err).ID, alice, true, "")).ID)
		}
	case "outage":
		for range 3 * redisConns { // enough for the client's pool to give up dialling
			s.Record(Entry{})
			_, _ = s.Authenticate(ctx, TokenPrefix+"x")
		}
		fmt.Println(errors.Is(s.Close(), ErrUnavailable))
	case "hold":
		unlock := must(s.store.(*dirStore).lock(ctx))
		fmt.Println("locked")
		must(io.ReadAll(os.Stdin))
		unlock()
	}
}

type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

func (w fixture) command(job string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), w.config.Dir, w.config.RedisURL)
	cmd.Env = append(os.Environ(), "STATE_TEST_JOB="+job, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR="+w.t.TempDir())
	return cmd
}

func (w fixture) spawn(job string) child {
	cmd := w.command(job)
	cmd.Stderr = os.Stderr
	c := child{cmd, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	wantErr(w.t, "Start", cmd.Start(), nil)
	w.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return c
}

// lines reads up to n lines of the child's output.
func (c child) lines(n int) []string {
	var lines []string
	for len(lines) < n && c.out.Scan() {
		lines = append(lines, c.out.Text())
	}
	return lines
}

func sorted(ids []string) string { return strings.Join(slices.Sorted(slices.Values(ids)), " ") }

func TestProcessesClaimEachApprovalOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		children := []child{w.spawn("claim"), w.spawn("claim"), w.spawn("claim"), w.spawn("claim")}
		var ids, won []string
		for i := range MaxPending {
			ids = append(ids, w.approved(askFor(strconv.Itoa(i))).ID)
		}
		for _, c := range children {
			must(io.WriteString(c.in, sorted(ids)))
			c.in.Close()
		}
		for _, c := range children {
			won = append(won, c.lines(100)...)
			wantErr(t, "Wait", c.Wait(), nil)
		}
		equal(t, "claims won", sorted(won), sorted(ids))
		equal(t, "audit trail", sorted(w.trail("", 100)), sorted(ids))
	})
}

func TestKilledProcessLosesNothingItWasTold(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		var won []string
		for round := range 12 {
			c := w.spawn("churn")
			won = append(won, c.lines(1)...)
			time.Sleep(time.Duration(round) * 370 * time.Microsecond) // to die at a different step each time
			wantErr(t, "Kill", c.Process.Kill(), nil)
			won = append(won, c.lines(1000)...)
		}
		equal(t, "every round got somewhere", len(won) >= 12, true)
		trail := w.trail("", 1000)
		for _, id := range won {
			equal(t, "status", w.status(id), Running)
			equal(t, "a second claim", w.claim(id), false)
			equal(t, "audited", slices.Contains(trail, id), true)
		}
		wantErr(t, "reading every record", w.sweep(t.Context()), nil)
	})
}

func TestStuckProcessHoldsUpWritesOnlyUntilItDies(t *testing.T) {
	w := newFixture(t, stores["dir"](t))
	secret, _ := w.mint("bot", policy.Agent, 0)
	a := w.approved(askFor("a"))
	holder := w.spawn("hold")
	equal(t, "child", sorted(holder.lines(1)), "locked")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantErr(t, "Claim", errOf(w.Claim(ctx, a.ID, w.now())), ErrUnavailable)
	wantErr(t, "Authenticate", errOf(w.Authenticate(t.Context(), secret)), nil)
	wantErr(t, "Kill", holder.Process.Kill(), nil)
	equal(t, "claim", w.claim(a.ID), true)
}
