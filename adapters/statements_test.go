package adapters_test

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

//go:embed testdata/statements.txt
var statements string

var (
	needsCollation = regexp.MustCompile(`collate ci|\bnd\b`)
	askedTable     = regexp.MustCompile(`FROM ONLY public\.(\w+)`)
)

func TestTrickyStatements(t *testing.T) {
	t.Parallel()
	db := startDatabase(t, adapters.Function)
	db.SQL(t, "INSERT INTO a VALUES (1)")
	s := connect(t, db, "app")
	plain := func(statement string) bool { return !needsCollation.MatchString(statement) }

	t.Run("outside a transaction", func(t *testing.T) { wantAnswers(t, s, plain) })
	t.Run("they leave a transaction as it was", func(t *testing.T) {
		s.must(t, "BEGIN READ ONLY")
		wantAnswers(t, s, plain)
		after := s.must(t, "SELECT count(*) || ' ' || current_setting('enable_indexscan') FROM a")
		rig.WantEqual(t, "the rows and a setting", string(after[0][0]), "1 on")
		s.must(t, "COMMIT")
	})
	t.Run("a join's query scans no large table", func(t *testing.T) {
		db.SQL(t, `CREATE TABLE pages (id int PRIMARY KEY, site int, slug text, x int, UNIQUE (site, slug));
			INSERT INTO pages SELECT n, n % 2, n, n FROM generate_series(1, 30000) n;
			ANALYZE pages; GRANT SELECT ON pages TO app`)
		for filter, want := range map[string]string{
			"pages.id = $1":           "b:id<pages pages:id=$1",
			"site = $1 and slug = $2": "b pages:slug=$2",
		} {
			got := s.analyze(t, "select * from pages join b on b.id = pages.x where "+filter)
			rig.WantEqual(t, filter, got.String(), want)
		}
	})
	t.Run("with a collation that ignores letter case", func(t *testing.T) {
		if db.SQL(t, "SELECT count(*) FROM pg_collation WHERE collprovider = 'i'") == "0" {
			t.Skip("this Postgres was built without ICU, and so has no such collation")
		}
		db.SQL(t, `CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
			ALTER TABLE odd ADD nd text COLLATE ci`)
		wantAnswers(t, s, needsCollation.MatchString)
	})
}

func wantAnswers(t *testing.T, s session, chosen func(statement string) bool) {
	for line := range strings.Lines(statements) {
		statement, want, _ := strings.Cut(strings.TrimSpace(line), " | ")
		if strings.HasPrefix(line, "#") || !chosen(statement) {
			continue
		}
		got := s.analyze(t, statement)
		if got.String() != want {
			t.Errorf("%s\n\tgot %s %s\n\twant %s", statement, got, got.Everything, want)
		}
	}
}

// String spells an answer as statements.txt does.
func (a answer) String() string {
	if a.Everything != "" {
		return "*"
	}
	var reads []string
	for _, r := range a.Reads {
		reads = append(reads, r.String())
	}
	slices.Sort(reads)
	return cmp.Or(strings.Join(reads, " "), "-")
}

func (r read) String() string {
	if r.Column == "" {
		return r.Table
	}
	text := r.Table + ":" + r.Column
	if r.Join != "" {
		for _, asked := range askedTable.FindAllStringSubmatch(r.Join, -1) {
			text += "<" + asked[1]
		}
		return text
	}
	var values []string
	for _, number := range r.Parameters {
		values = append(values, fmt.Sprintf("$%d", number))
	}
	for _, number := range r.Arrays {
		values = append(values, fmt.Sprintf("[$%d]", number))
	}
	return text + "=" + strings.Join(append(values, r.Constants...), ",")
}

func TestAVersionThatWasNotTestedNamesWholeTables(t *testing.T) {
	t.Parallel()
	db := startDatabase(t, replaceOnce(t, adapters.Function, "BETWEEN 14 AND 18", "= 0"))
	got := connect(t, db, "app").analyze(t, "select * from a join b on b.id = a.x where a.id = $1")
	rig.WantEqual(t, "the answer", got.String(), "a b")
}

func replaceOnce(t *testing.T, text, old, replacement string) string {
	t.Helper()
	if strings.Count(text, old) != 1 {
		t.Fatalf("reads.sql has %q %d times", old, strings.Count(text, old))
	}
	return strings.Replace(text, old, replacement, 1)
}
