package adapters_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the statements and changes of the property test")
	rounds = flag.Int("rounds", 15, "of the property test: each has 20 statements and 25 changes")
)

// A world is a database that is changed at random while its statements are watched.
type world struct {
	*rand.Rand
	writer, reader session

	pairs, altered, spared, followed int
}

// A watched statement has its last result, and the tags that an adapter would have sent with it.
type watched struct {
	text       string
	parameters []parameter
	answer     answer
	result     string
	tags       []string
}

func TestAChangeThatAltersAResultPurgesOneOfItsTags(t *testing.T) {
	t.Parallel()
	w := newWorld(t, adapters.Function)
	for range *rounds {
		if missed := w.round(t); missed != "" {
			t.Fatalf("seed %d: %s", *seed, missed)
		}
	}
	t.Logf("%d pairs of a statement and a change: %d altered the result, and %d were spared by a row's tag; "+
		"%d statements had a followed join", w.pairs, w.altered, w.spared, w.followed)
	if min(w.altered, w.spared, w.followed) < *rounds {
		t.Error("too few of one kind to show anything")
	}
}

// The property test is worth something only if it fails a function that is wrong.
func TestThePropertyTestCatchesAWrongFunction(t *testing.T) {
	for name, edit := range map[string][2]string{
		"OR taken for AND": {"token = 'AND'", "token IN ('AND', 'OR')"},
		"the kept side":    {"('Left', 'Inner'),", "('Left', 'Inner'), ('Left', 'Outer'), ('Right', 'Inner'),"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, replaceOnce(t, adapters.Function, edit[0], edit[1]))
			for round := range 500 {
				if missed := w.round(t); missed != "" {
					t.Logf("round %d caught: %s", round, missed)
					return
				}
			}
			t.Error("no change was missed")
		})
	}
}

func newWorld(t *testing.T, function string) *world {
	db := startDatabase(t, function)
	w := &world{
		Rand:   rand.New(rand.NewPCG(*seed, 0)),
		writer: connect(t, db, "postgres"),
		reader: connect(t, db, "app"),
	}
	for range 60 {
		w.change(t)
	}
	return w
}

// round describes the first change that altered a result and purged none of its tags.
func (w *world) round(t *testing.T) (missed string) {
	if w.IntN(3) == 0 {
		w.writer.must(t, "ANALYZE a, b, p, h, r") // for other plans
	}
	var batch []*watched
	for len(batch) < 20 {
		if s := w.newStatement(t); s != nil {
			batch = append(batch, s)
		}
	}
	for range 25 {
		purged := w.change(t)
		for _, s := range batch {
			result, _ := w.run(s)
			isPurged := slices.ContainsFunc(s.tags, func(tag string) bool { return slices.Contains(purged, tag) })
			w.count(s, purged[0], result != s.result, isPurged)
			if result != s.result && !isPurged {
				return fmt.Sprintf("%s with %v has the tags %q, but was altered by %q",
					s.text, s.parameters, s.tags, purged)
			}
			if isPurged {
				s.result, s.tags = result, w.tagsOf(t, s)
			}
		}
	}
	return ""
}

func (w *world) count(s *watched, table string, isAltered, isPurged bool) {
	w.pairs++
	if isAltered {
		w.altered++
	}
	if !isPurged && slices.ContainsFunc(s.answer.Reads, func(r read) bool { return r.Table == table }) {
		w.spared++
	}
}

// newStatement is nil for one that Postgres refuses.
func (w *world) newStatement(t *testing.T) *watched {
	g := &generator{Rand: w.Rand}
	s := &watched{text: g.statement()}
	s.parameters = g.parameters
	var err error
	if s.result, err = w.run(s); err != nil {
		return nil
	}
	if s.answer = w.reader.analyze(t, s.text); s.answer.Everything != "" {
		t.Fatalf("%s: not understood: %s", s.text, s.answer.Everything)
	}
	if slices.ContainsFunc(s.answer.Reads, func(r read) bool { return r.Join != "" }) {
		w.followed++
	}
	s.tags = w.tagsOf(t, s)
	return s
}

func (w *world) run(s *watched) (result string, _ error) {
	var parameters [][]byte
	for _, p := range s.parameters {
		parameters = append(parameters, p.wire())
	}
	rows, err := w.reader.try(s.text, parameters...)
	var lines []string
	for _, row := range rows {
		lines = append(lines, fmt.Sprintf("%#v", row))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), err
}

// tagsOf does an adapter's work, but leaves the values unhashed.
func (w *world) tagsOf(t *testing.T, s *watched) (tags []string) {
	for _, r := range s.answer.Reads {
		if r.Column == "" {
			tags = append(tags, r.Table)
			continue
		}
		values := slices.Clone(r.Constants)
		for _, number := range slices.Concat(r.Parameters, r.Arrays) {
			values = append(values, s.parameters[number-1].values...)
		}
		if r.Join != "" {
			values = w.follow(t, r, values)
		}
		for _, value := range values {
			tags = append(tags, r.Table+":"+r.Column+"="+value)
		}
	}
	return tags
}

func (w *world) follow(t *testing.T, r read, values []string) (joined []string) {
	var parameters [][]byte
	if r.Type != "" {
		parameters = append(parameters, arrayOf(values))
	}
	for _, row := range w.reader.must(t, r.Join, parameters...) {
		if row[0] != nil {
			joined = append(joined, string(row[0]))
		}
	}
	return joined
}

// change inserts, updates or deletes one row. It returns the tags that the feed would purge, its table's first.
func (w *world) change(t *testing.T) (purged []string) {
	for {
		table := pick(w.Rand, "a", "a", "b", "b", "p", "h", "h1", "r")
		touched, err := w.changeARow(t, table)
		if err != nil { // a constraint refused it
			continue
		}
		purged = []string{table}
		for _, row := range touched {
			for i, value := range row {
				if value != nil {
					purged = append(purged, table+":"+columnNames[i]+"="+string(value))
				}
			}
		}
		return purged
	}
}

func (w *world) changeARow(t *testing.T, table string) (touched [][][]byte, _ error) {
	var fresh [][]byte
	for _, name := range columnNames {
		fresh = append(fresh, []byte(pick(w.Rand, valuesOf[columnTypes[name]]...)))
	}
	if w.IntN(4) == 0 {
		fresh[1+w.IntN(4)] = nil
	}
	only := "ONLY " + table
	if table == "p" {
		only = table // its rows are all in its partitions
	}
	rows := w.writer.must(t, "SELECT tableoid, ctid, * FROM "+only+" ORDER BY 3, 4, 5, 6, 7")
	at := w.IntN(len(rows) + 2)
	if at >= len(rows) {
		return w.writer.try("INSERT INTO "+table+" VALUES ($1, $2, $3, $4, $5) RETURNING *", fresh...)
	}

	const where = " WHERE tableoid = $1 AND ctid = $2 RETURNING *"
	old := rows[at]
	if w.IntN(4) == 0 {
		return w.writer.try("DELETE FROM "+only+where, old[0], old[1])
	}
	i := w.IntN(len(columnNames))
	updated, err := w.writer.try("UPDATE "+only+" SET "+columnNames[i]+" = $3"+where, old[0], old[1], fresh[i])
	return append(updated, old[2:]), err
}
