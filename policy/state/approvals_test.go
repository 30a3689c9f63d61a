package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/policy"
	"github-backup-mcp/redact"
)

func TestApprovalLife(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		ctx, other := t.Context(), w.replica()
		a := w.request(askFor("a"))
		equal(t, "ask", a.Ask, askFor("a"))
		equal(t, "claim while pending", w.claim(a.ID), false)
		wantErr(t, "Finish while pending", w.Finish(ctx, a.ID, nil), errNotClaimed)

		must(other.Decide(ctx, " "+strings.ToUpper(a.ID), alice, true, "fine"))
		equal(t, "token of a repeated ask", w.request(a.Ask).Token, a.Token)
		equal(t, "claim", w.claim(a.ID), true)
		wantErr(t, "Release by another", other.Release(ctx, a.ID), errNotClaimed)
		wantErr(t, "Release", w.Release(ctx, a.ID), nil)
		equal(t, "claim after release", other.claim(a.ID), true)
		wantErr(t, "a second Release", w.Release(ctx, a.ID), errNotClaimed)

		w.advanceClock(time.Hour)
		running := must(w.Approval(ctx, a.ID))
		equal(t, "overdue and running", running.Status == Running && running.RunningUntil.Before(w.now()), true)
		equal(t, "claim when overdue", w.claim(a.ID), false)
		gone, cancel := context.WithCancel(ctx)
		cancel()
		const outcome = `{"id":9007199254740993,"title":"a<b"}`
		wantErr(t, "Finish", other.Finish(gone, a.ID, json.RawMessage(outcome)), nil)

		w.advanceClock(24*time.Hour - time.Minute)
		done := must(w.Lookup(ctx, a.Token, a.Caller, a.Tool, a.Digest))
		equal(t, "replay", string(done.Status)+" "+done.DecidedBy+" "+done.Reason+" "+string(done.Outcome), "done token:alice fine "+outcome)
		w.advanceClock(time.Minute)
		wantErr(t, "after a day", errOf(w.Lookup(ctx, a.Token, a.Caller, a.Tool, a.Digest)), ErrBadApproval)
	})
}

func TestLookupIsBoundToTheCall(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		a, b := w.approved(askFor("a")), w.request(askFor("b"))
		calls := [][4]string{
			{a.Token, "token:other", a.Tool, a.Digest},
			{a.Token, a.Caller, "send_backup_report", a.Digest},
			{a.Token, a.Caller, a.Tool, b.Digest},
		}
		forged := []string{"", a.ID, ApprovalPrefix + a.ID, a.Token + " ", strings.Replace(b.Token, b.ID, a.ID, 1)}
		for i := range a.Token {
			forged = append(forged, a.Token[:i]+string(a.Token[i]^0x20)+a.Token[i+1:])
		}
		for _, token := range forged {
			calls = append(calls, [4]string{token, a.Caller, a.Tool, a.Digest})
		}
		for _, c := range calls {
			wantErr(t, strings.Join(c[:], " "), errOf(w.Lookup(t.Context(), c[0], c[1], c[2], c[3])), ErrBadApproval)
		}
		equal(t, "JSON shows the token", strings.Contains(string(must(json.Marshal(a))), a.Token[len(a.Token)-20:]), false)
	})
}

func TestWhoMayDecide(t *testing.T) {
	askerAsApprover := policy.Caller{ID: bot.ID, Role: policy.Approver}
	otherAgent := policy.Caller{ID: "env", Role: policy.Agent}
	onEachStore(t, func(t *testing.T, w fixture) {
		for i, c := range []struct {
			mode    policy.Decision
			by      policy.Caller
			approve bool
			want    Status
		}{
			{policy.Approve, alice, true, Approved},
			{policy.Approve, alice, false, Denied},
			{policy.Approve, bot, true, Pending},
			{policy.Approve, askerAsApprover, true, Pending},
			{policy.Approve, otherAgent, true, Pending},
			{policy.Approve, otherAgent, false, Pending},
			{policy.Confirm, bot, true, Approved},
			{policy.Confirm, bot, false, Denied},
			{policy.Confirm, alice, true, Pending},
			{policy.Confirm, alice, false, Denied},
			{policy.Confirm, otherAgent, false, Pending},
		} {
			ask := askFor(strconv.Itoa(i))
			ask.Mode = c.mode
			id := w.request(ask).ID
			_, err := w.Decide(t.Context(), id, c.by, c.approve, "")
			if got := w.status(id); got != c.want || errors.Is(err, ErrNotAllowed) != (c.want == Pending) {
				t.Errorf("%+v: got %s, %v", c, got, err)
			}
		}
	})
}

func TestExpiry(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		pending, approved := w.request(askFor("a")), w.approved(askFor("b"))
		w.advanceClock(10 * time.Minute)
		wantErr(t, "Decide", errOf(w.Decide(t.Context(), pending.ID, alice, true, "")), ErrExpired)
		equal(t, "claim", w.claim(approved.ID), false)
		equal(t, "status", w.status(approved.ID), Expired)
		equal(t, "pending", len(must(w.Pending(t.Context()))), 0)
	})
}

func TestAskingAgainAfterTheEndMakesANewApproval(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		for name, end := range map[string]func(Approval){
			"denial": func(a Approval) { must(w.Decide(t.Context(), a.ID, alice, false, "no")) },
			"expiry": func(Approval) { w.advanceClock(10 * time.Minute) },
			"use":    func(a Approval) { w.claim(w.approved(a.Ask).ID) },
		} {
			first := w.request(askFor(name))
			end(first)
			if next := w.request(first.Ask); next.ID == first.ID || next.Status != Pending {
				t.Errorf("after %s: got %+v, want a new pending approval", name, next)
			}
		}
	})
}

func TestPendingListsEveryCallerAndModeInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		w.approved(askFor("decided"))
		asks := []Ask{askFor("a"), askFor("a"), askFor("a"), askFor("a")}
		asks[1].Caller, asks[2].Mode, asks[3].Tool = "env", policy.Confirm, "record_backup_fix"
		var want, got string
		for _, ask := range asks {
			want += w.request(ask).ID
			w.advanceClock(time.Second)
		}
		for _, a := range must(w.Pending(t.Context())) {
			got += a.ID + a.Token
		}
		equal(t, "IDs, without tokens", got, want)
	})
}

func TestRacesHaveOneWinner(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		ctx := t.Context()
		var tokens [32]string
		equal(t, "approvals created", w.race(func(w fixture, i int) bool {
			a, created, err := w.Request(ctx, askFor("a"))
			tokens[i] = a.Token
			return must(created, err)
		}), 1)
		a := w.request(askFor("a"))
		for _, token := range tokens {
			equal(t, "token", token, a.Token)
		}
		equal(t, "records", len(w.dump()), 2)
		equal(t, "decisions", w.race(func(w fixture, _ int) bool {
			decided, err := w.Decide(ctx, a.ID, alice, true, "")
			return !errors.Is(err, ErrAlreadyDecided) || decided.Status != Approved
		}), 1)
		equal(t, "claims", w.race(func(w fixture, _ int) bool { return w.claim(a.ID) }), 1)
	})
}

func TestCapHoldsInARace(t *testing.T) {
	onEachStore(t, func(t *testing.T, w fixture) {
		equal(t, "refusals", w.race(func(w fixture, i int) bool {
			_, _, err := w.Request(t.Context(), askFor(strconv.Itoa(i)))
			return errors.Is(err, ErrTooManyPending)
		}), 32-MaxPending)
		pending := must(w.Pending(t.Context()))
		equal(t, "pending", len(pending), MaxPending)
		equal(t, "a repeat at the cap", w.request(pending[0].Ask).ID, pending[0].ID)
		must(w.Decide(t.Context(), pending[0].ID, alice, false, ""))
		equal(t, "a new ask after a denial", w.request(askFor("new")).Status, Pending)
	})
}

func TestRedactorLeavesAnApprovalsTokenAlone(t *testing.T) {
	// A separator after the ID, or capitals, would complete a vendor's prefix.
	for _, id := range []string{"aaaaaghp", "aaaaanpm", "aaaaaaaa"} {
		token := approvalRecord{Approval: Approval{ID: id}, Nonce: "AKIA" + rand.Text()[:22]}.asOf(time.Now()).Token
		if clean, _ := redact.New(nil).String(token); clean != token {
			t.Errorf("%s became %s", token, clean)
		}
	}
}
