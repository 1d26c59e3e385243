package system

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

type row struct {
	ID     int  `json:"id"`
	By     any  `json:"by"` // nil, or an account as a number or as text.
	Pinned bool `json:"pinned"`
	Due    *int `json:"due"`
}

// A board is the model of one list: what its backend holds and would send.
type board struct {
	mu     sync.Mutex
	rows   []row
	lastID int
}

func (b *board) view(account string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	ofAnother := func(r row) bool { return r.By != nil && fmt.Sprint(r.By) != account }
	visible := slices.DeleteFunc(append([]row{}, b.rows...), ofAnother)
	rank := func(r row) int {
		if r.Pinned {
			return 0
		}
		return 1
	}
	due := func(r row) int { return *cmp.Or(r.Due, new(1000)) }
	slices.SortFunc(visible, func(x, y row) int {
		return cmp.Or(rank(x)-rank(y), due(x)-due(y), x.ID-y.ID)
	})
	body, _ := json.Marshal(visible) // Rows always encode.
	return string(body)
}

// change adds, edits, hands over or removes a row, and returns the write's body, which names its owners.
func (b *board) change(random *rand.Rand) map[string]any {
	b.mu.Lock()
	defer b.mu.Unlock()
	account := 1 + random.IntN(3)
	made := row{By: []any{nil, nil, account, strconv.Itoa(account)}[random.IntN(4)], Pinned: random.IntN(4) == 0}
	if random.IntN(5) > 0 {
		made.Due = new(random.IntN(14) - 2)
	}
	if len(b.rows) == 0 || random.IntN(2) == 0 {
		b.lastID++
		made.ID = b.lastID
		b.rows = append(b.rows, made)
		return map[string]any{"by": made.By}
	}
	i := random.IntN(len(b.rows))
	old := b.rows[i]
	made.ID = old.ID
	switch random.IntN(4) {
	case 0:
		b.rows = slices.Delete(b.rows, i, i+1)
	case 1:
		b.rows[i] = made
		return map[string]any{"by": []any{old.By, made.By}}
	case 2:
		b.rows[i] = made
		return map[string]any{}
	default:
		made.By = old.By
		b.rows[i] = made
	}
	return map[string]any{"by": old.By}
}

func TestEachViewerGetsWhatTheBackendWouldSend(t *testing.T) {
	t.Parallel()
	onFleets(t, personalSite, func(t *testing.T, s *system) {
		for seed := range uint64(8) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { s.playBoard(t, seed) })
		}
	})
}

func (s *system) playBoard(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	model := &board{}
	path := fmt.Sprint("/lists/", seed)
	s.backend.Handle("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		rig.Respond(http.StatusOK, model.view(r.Header.Get("X-Account")))(w, r)
	})
	anyNode := func() *rig.Node { return []*rig.Node{s.a, s.b}[random.IntN(2)] }
	anyAccount := func() string { return []string{"", "1", "2", "3", "4"}[random.IntN(5)] }
	hits := 0
	for step := 0; step < 30 && !t.Failed(); step++ {
		// These race with the write, so they may see either side of it, but must not leave the old one behind.
		var racing []*rig.Pending
		for range random.IntN(3) {
			racing = append(racing, anyNode().Begin(http.MethodGet, path, nil, viewer(anyAccount())...))
		}
		anyNode().Send(t, http.MethodPost, path+"/rows", model.change(random)).WantStatus(t, http.StatusOK)
		for range random.IntN(8) {
			account := anyAccount()
			if anyNode().Get(t, path, viewer(account)...).WantBody(t, model.view(account)).Has("hit") {
				hits++
			}
		}
		for _, pending := range racing {
			pending.Reply(t).WantStatus(t, http.StatusOK)
		}
	}
	if hits < 10 {
		t.Errorf("only %d hits: the run proves little", hits)
	}
}
