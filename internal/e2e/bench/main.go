// Command bench measures the cache on loopback and prints a Markdown table.
// It fails if what it timed was not what the row says, such as a miss among hits.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A scenario has comparisons, which all share their rounds, or a measure of its own, or both.
type scenario struct {
	name        string
	comparisons []comparison
	measure     func(*bench)
}

var scenarios = []scenario{
	{name: "memory", comparisons: []comparison{
		{"Memory hit", memoryHit, respond},
		{"Memory hit on a catch-all, with spot checks", spotCheckedHit, respond},
	}},
	{name: "metrics", comparisons: []comparison{
		{"Memory hit, Caddy's `metrics` on in both", memoryHitWithMetrics, respondWithMetrics},
		{"Memory hit, Caddy's `metrics` on for the hit alone", memoryHitWithMetrics, respond},
	}},
	{name: "redis", comparisons: []comparison{{"Redis hit (`memory off`)", redisHit, respond}}},
	{name: "routes", comparisons: []comparison{{"Memory hit among 200 routes", manyRoutes, memoryHit}}},
	{name: "tables", comparisons: []comparison{{"Memory hit with a table rule", memoryHitWithFeed, memoryHit}}},
	{name: "jwt", comparisons: []comparison{{"Memory hit keyed by a claim, 10,000 users", claimHit, memoryHit}}},
	{name: "peers", comparisons: []comparison{
		{"nginx `proxy_cache` hit", nginx, respond},
		{"Varnish hit", varnish, respond},
	}},
	{name: "personal", comparisons: []comparison{
		{"Hit with a session, two gates and 100 merged rows", personalHit, respond},
		{"The same, to `respond` with as long a body", personalHit, respondAsLong},
	}},
	{name: "gzip", comparisons: []comparison{
		{"50 KB hit for a gzip client, with our `encode`", storedGzip, caddyGzip},
		{"100 KB hit for a gzip client, to nginx", oursGzip, nginxGzip},
		{"100 KB hit for a gzip client, to Varnish", oursGzip, varnishGzip},
	}},
	{name: "groups", measure: measureGroups, comparisons: []comparison{
		{"Redis hit that names 200 groups", groupedHit, redisHit},
	}},
	{name: "reads", measure: measureReads, comparisons: []comparison{
		{"Memory hit with a read set of 25 tags", taggedMemoryHit, memoryHit},
		{"Redis hit with a read set of 25 tags", taggedRedisHit, redisHit},
	}},
	{name: "release", measure: measureAgainstRelease},
	{name: "directus", measure: measureDirectus},
	{name: "wagtail", measure: measureWagtail},
	{name: "gitea", measure: measureGitea},
	{name: "allocs", measure: measureAllocations},
	{name: "trips", measure: measureRoundTrips},
	{name: "cpu", measure: measureCPU},
	{name: "idle", measure: measureIdle},
	{name: "purge", measure: measurePurge},
	{name: "writes", measure: measureWrites},
	{name: "fence", measure: measureFence},
	{name: "barrier", measure: measureBarrier},
	{name: "feed", measure: measureFeed},
	{name: "catalog", measure: measureCatalog},
	{name: "bytes", measure: measureRedisBytes},
	{name: "events", measure: measureEvents},
	{name: "scale", measure: measureScale},
}

type options struct {
	only            []string
	rounds, seconds int
	entries         []int
	profiles        string
	caddyfiles      []string
	charts          string
	clients         int
	release         string
	shopOptions
}

func main() {
	log.SetFlags(log.Ltime)
	b := &bench{options: parseFlags()}
	b.caddy = rig.Binary(b)
	unwanted := func(s scenario) bool { return !slices.Contains(b.only, s.name) }
	chosen := slices.DeleteFunc(slices.Clone(scenarios), unwanted)

	var comparisons []comparison
	for _, s := range chosen {
		comparisons = append(comparisons, s.comparisons...)
	}
	b.compare(comparisons...)
	b.cleanUp()
	for _, s := range chosen {
		if s.measure != nil {
			log.Print(s.name)
			s.measure(b)
			b.cleanUp()
		}
	}
	b.printReport()
}

func parseFlags() options {
	var o options
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the `scenarios` to run")
	entries := flag.String("entries", "1000,100000,1000000", "the rising `sizes` of the scale scenario")
	flag.IntVar(&o.rounds, "rounds", 5, "interleaved rounds")
	flag.IntVar(&o.seconds, "seconds", 2, "seconds of one wrk run; the cpu and gitea scenarios run in proportion")
	flag.StringVar(&o.profiles, "profiles", "",
		"save a CPU profile of each Caddy under load in this `folder`, from a run that is not counted")
	flag.StringVar(&o.charts, "charts", "", "save SVG charts of directus, wagtail and gitea in this `folder`")
	flag.IntVar(&o.clients, "connections", 20, "connections in the scenarios directus, wagtail and gitea")
	o.defineShopFlags()
	flag.StringVar(&o.release, "release", "", "the `binary` of an earlier release, for the release scenario")
	caddyfiles := flag.String("caddyfiles", "examples/gitea/Caddyfile,examples/gitea/Caddyfile.narrowed",
		"our `files` in the gitea scenario")
	flag.Func("caddy", "measure this `binary` instead of building ./cmd/caddy", func(path string) error {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		return os.Setenv("CADDY_BINARY", absolute)
	})
	flag.Parse()

	if o.rounds < 1 || o.seconds < 1 || o.clients < 1 || o.requests < 1 || o.warmUp < 1 || flag.NArg() > 0 {
		refuse("-rounds, -seconds, -connections, -requests and -warmup are at least 1, " +
			"and there are no arguments but flags")
	}
	o.only = strings.Split(*only, ",")
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			refuse("-only: there is no scenario %q", name)
		}
	}
	o.caddyfiles = strings.Split(*caddyfiles, ",")
	for word := range strings.SplitSeq(*entries, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < keyCount || len(o.entries) > 0 && size <= slices.Max(o.entries) {
			refuse("-entries: %q is not a number of at least %d that is above the one before", word, keyCount)
		}
		o.entries = append(o.entries, size)
	}
	return o
}

func refuse(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	flag.Usage()
	os.Exit(2)
}
