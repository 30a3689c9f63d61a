package upstream

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github-backup-mcp/openapi"
)

// table is a log that is paged as the Backend does it, and grows meanwhile.
type table struct {
	random *rand.Rand
	rows   []openapi.Log // newest first

	burst     int  // the most rows written before a request
	reshuffle bool // each query orders the rows of one instant anew
	cutShort  bool // some pages end early
}

// write adds n rows, many of them in one instant and in no order of id.
func (b *table) write(n int) {
	at := time.Unix(0, 0)
	if len(b.rows) > 0 {
		at = b.rows[0].CreatedAt
	}
	base := len(b.rows)
	for i, id := range b.random.Perm(n) {
		if i == 0 || b.random.IntN(3) == 0 {
			at = at.Add(time.Microsecond)
		}
		b.rows = slices.Insert(b.rows, 0, openapi.Log{ID: int64(base + id + 1), CreatedAt: at})
	}
}

func (b *table) serve(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	b.write(b.random.IntN(b.burst + 1))
	if b.reshuffle {
		b.random.Shuffle(len(b.rows), func(i, j int) { b.rows[i], b.rows[j] = b.rows[j], b.rows[i] })
		slices.SortStableFunc(b.rows, func(x, y openapi.Log) int { return y.CreatedAt.Compare(x.CreatedAt) })
	}
	number, _ := strconv.Atoi(r.FormValue("page"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	total := len(b.rows)
	rows := append([]openapi.Log{}, b.rows[min((number-1)*limit, total):min(number*limit, total)]...)
	if b.cutShort && b.random.IntN(8) == 0 {
		rows = rows[:b.random.IntN(len(rows)+1)]
	}
	_ = json.NewEncoder(w).Encode(openapi.LogPage{Data: rows, Pagination: openapi.Pagination{
		Page: number, Limit: limit, TotalItems: total, TotalPages: max((total+limit-1)/limit, 1),
	}})
}

func (b *table) keys() []Key {
	keys := make([]Key, len(b.rows))
	for i := range b.rows {
		keys[i] = LogKey(&b.rows[i])
	}
	slices.SortFunc(keys, func(x, y Key) int { return y.Compare(x) })
	return keys
}

// walk reads the whole log as an agent does: in several calls, each going on
// from the last one's Place, with a page size of its own.
func (r *rig) walk(random *rand.Rand) (keys []Key, gap bool) {
	var place Place
	for done := false; !done; {
		pager := r.backend.Logs(4+random.IntN(8), 0, "")
		pager.Seek(place)
		var rows []openapi.Log
		limit := 1 + random.IntN(30)
		for !pager.Done && len(rows) < limit {
			time.Sleep(time.Duration(1+random.IntN(2000)) * time.Millisecond)
			more, err := pager.Next(r.t.Context())
			wantOK(r.t, err)
			rows = append(rows, more...)
		}
		for _, row := range rows[:min(limit, len(rows))] {
			keys, place = append(keys, LogKey(&row)), pager.After(&row)
		}
		done, gap = pager.Done && len(rows) <= limit, gap || pager.Gap
	}
	return keys, gap
}

func TestAWalkDoublesNothingAndLosesNothingUnawares(t *testing.T) {
	for name, kind := range map[string]table{
		"still":      {},
		"growing":    {burst: 3},
		"bursts":     {burst: 6},
		"reshuffled": {burst: 2, reshuffle: true},
		"cut short":  {burst: 2, cutShort: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				gaps := 0
				for seed := range uint64(60) {
					b := kind
					b.random = rand.New(rand.NewPCG(seed, 1))
					b.write(b.random.IntN(50))
					atFirst := b.keys()
					r.put(b.serve)
					time.Sleep(time.Minute)
					got, gap := r.walk(rand.New(rand.NewPCG(seed, 2)))

					for i := 1; i < len(got); i++ {
						if got[i].Compare(got[i-1]) >= 0 {
							t.Fatalf("seed %d: %v came after %v", seed, got[i], got[i-1])
						}
					}
					want := atFirst
					if all := b.keys(); len(got) > 0 {
						want = all[min(slices.Index(all, got[0]), len(all)-len(atFirst)):]
					}
					if gap {
						gaps++
					} else if !slices.Equal(got, want) {
						t.Fatalf("seed %d: no gap is reported, but got\n%v\nwant\n%v", seed, got, want)
					}
				}
				if lossy := kind.reshuffle || kind.cutShort; (gaps > 0) != lossy {
					t.Errorf("%d walks report a gap", gaps)
				}
			}, cached)
		})
	}
}

func TestAPageCachedBeforeRowsShiftedIsReadAgain(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		b := table{random: rand.New(rand.NewPCG(1, 1))}
		b.write(20)
		r.put(b.serve)
		pager := r.backend.Logs(10, 0, "")
		pager.Seek(Place{Offset: 10})
		wantOK(t, errOf(pager.Next(t.Context())))
		b.write(3)
		time.Sleep(time.Second)

		count := 0
		for pager = r.backend.Logs(10, 0, ""); !pager.Done; {
			rows, err := pager.Next(t.Context())
			wantOK(t, err)
			count += len(rows)
		}
		if count != 23 || pager.Gap {
			t.Errorf("got %d rows and Gap = %t, want all 23", count, pager.Gap)
		}
	}, cached)
}

func TestSeekingAnOffset(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for _, c := range []struct{ size, offset, want int }{{10, 0, 45}, {10, 10, 35}, {10, 13, 32}, {10, 45, 0}, {10, 999, 0}, {0, 43, 2}, {9999, 5, 40}} {
			pager := r.backend.Runs(c.size)
			pager.Seek(Place{Offset: c.offset})
			var runs []openapi.Run
			for !pager.Done {
				more, err := pager.Next(t.Context())
				wantOK(t, err)
				runs = append(runs, more...)
			}
			if len(runs) != c.want || pager.Gap {
				t.Errorf("%+v: got %d runs and Gap = %t", c, len(runs), pager.Gap)
			}
			if c.want > 0 && pager.After(&runs[0]).Offset != c.offset+1 {
				t.Errorf("%+v: the first run is followed by %+v", c, pager.After(&runs[0]))
			}
		}
	})
}
