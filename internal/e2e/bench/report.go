package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type row struct{ measure, result string }

// report adds a row to the table.
func (b *bench) report(measure, format string, args ...any) {
	r := row{measure, fmt.Sprintf(format, args...)}
	log.Printf("%s: %s", r.measure, r.result)
	b.rows = append(b.rows, r)
}

func (b *bench) printReport() {
	b.printRows()
	for _, table := range b.tables {
		fmt.Println(table)
	}
	fmt.Printf("Command: `%s`.\n", strings.Join(append([]string{"scripts/bench"}, os.Args[1:]...), " "))
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Elsewhere than on Linux the model stays unknown.
	fmt.Printf("\nHardware: %d cores of %s (%s/%s), shared by the load and all servers. ",
		runtime.NumCPU(), find(`model name\s*: (.*)`, cpuinfo), runtime.GOOS, runtime.GOARCH)
	redisServer := cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server")
	fmt.Printf("%s, Redis %s, nginx %s, Varnish %s.\n",
		runtime.Version(), version(redisServer, "--version"), version("nginx", "-v"), version("varnishd", "-V"))
}

func (b *bench) printRows() {
	if len(b.rows) == 0 {
		return
	}
	fmt.Print("| Measure | Result |\n|---|---|\n")
	for _, r := range b.rows {
		fmt.Printf("| %s | %s |\n", r.measure, r.result)
	}
	fmt.Printf("\nwrk on loopback, %d connections, %s keys, %d interleaved rounds of %d s. "+
		"A ratio is the median of the rounds' ratios, with their range.\n\n",
		connections, whole(keyCount), b.rounds, b.seconds)
}

func version(program, flag string) string {
	out, _ := exec.Command(program, flag).CombinedOutput() // Not every scenario needs every program.
	return find(`(\d+\.\d+\.\d+)`, out)
}

// find returns the first group of a pattern.
func find(pattern string, text []byte) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// ratio is the median of the rounds' ratios, with their range.
func ratio(subject, baseline []float64, baselineName string) string {
	var ratios []float64
	for round := range subject {
		ratios = append(ratios, subject[round]/baseline[round])
	}
	return fmt.Sprintf("%.2f x %s (%.2f-%.2f)", median(ratios), baselineName, slices.Min(ratios), slices.Max(ratios))
}

// spread is the median of the rounds' values, with their range.
func spread(values []float64, decimals int) string {
	text := func(value float64) string { return humanize.FormatFloat("#,###."+strings.Repeat("#", decimals), value) }
	return fmt.Sprintf("%s (%s-%s)", text(median(values)), text(slices.Min(values)), text(slices.Max(values)))
}

// figures picks one figure from each round.
func figures[T any](rounds []T, figure func(T) float64) []float64 {
	var values []float64
	for _, round := range rounds {
		values = append(values, figure(round))
	}
	return values
}

func whole[T int | int64 | float64](n T) string { return humanize.Comma(int64(n)) }

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", inMillis(d)) }

func inMillis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func inMicros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
