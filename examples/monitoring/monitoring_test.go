// Package monitoring_test keeps the dashboard and the alerts in step with the metrics.
package monitoring_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
)

var (
	description = regexp.MustCompile(`fqName: "(\w+)", help: "(.*)", .*variableLabels: \{(.*)\}\}`)
	selector    = regexp.MustCompile(`(caddy_redis_cache_\w+)(?:\{(.*?)\})?`)
	matcher     = regexp.MustCompile(`(\w+)[=!~]+"(.*?)"`)
	labelUse    = regexp.MustCompile(`by \((.*?)\)|\{\{(\w+)\}\}|\$labels\.(\w+)|label_values\(.*, (\w+)\)`)
	word        = regexp.MustCompile(`\w+`)
)

// metric has a help text that lists the values of its result or kind.
type metric struct{ labels, help []string }

// catalogue is a registry that only takes notes.
type catalogue struct {
	prometheus.Registerer
	metrics map[string]metric
}

func (c catalogue) Register(collector prometheus.Collector) error {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		collector.Describe(descriptions)
	}()
	for described := range descriptions {
		c.note(described)
	}
	return nil
}

func (c catalogue) note(described *prometheus.Desc) {
	parts := description.FindStringSubmatch(described.String())
	name := parts[1]
	m := metric{
		labels: append(word.FindAllString(parts[3], -1), "instance", "job"),
		help:   word.FindAllString(parts[2], -1),
	}
	// A description has no type, so a histogram is known by its name.
	if strings.HasSuffix(name, "_duration_seconds") {
		name += "_bucket"
		m.labels = append(m.labels, "le")
	}
	c.metrics[name] = m
}

func registered(t *testing.T) map[string]metric {
	c := catalogue{metrics: map[string]metric{}}
	report := telemetry.New()
	if err := errors.Join(report.Register(c), c.Register(idleFeed(t, report))); err != nil {
		t.Fatal(err)
	}
	return c.metrics
}

// idleFeed is never configured, and so never connects.
func idleFeed(t *testing.T, report *telemetry.Telemetry) *postgres.Feed {
	config := postgres.Config{URL: "postgres://127.0.0.1/unused"}
	settings, err := config.Settings(func(text string) (string, error) { return text, nil })
	if err != nil {
		t.Fatal(err)
	}
	feed, err := postgres.New(settings, nil, report)
	if err != nil {
		t.Fatal(err)
	}
	return feed
}

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// check takes a query, together with the texts that show its labels.
func check(t *testing.T, metrics map[string]metric, query string) {
	t.Helper()
	selectors := selector.FindAllStringSubmatch(query, -1)
	if selectors == nil {
		t.Errorf("no metric in %s", query)
	}
	for _, s := range selectors {
		m, exists := metrics[s[1]]
		if !exists {
			t.Errorf("there is no metric %s", s[1])
			continue
		}
		var labels []string
		for _, use := range labelUse.FindAllStringSubmatch(query, -1) {
			labels = append(labels, word.FindAllString(strings.Join(use[1:], " "), -1)...)
		}
		for _, match := range matcher.FindAllStringSubmatch(s[2], -1) {
			labels = append(labels, match[1])
			for value := range strings.SplitSeq(match[2], "|") {
				if !strings.HasPrefix(value, "$") && !slices.Contains(m.help, value) {
					t.Errorf("%s has no %s %q", s[1], match[1], value)
				}
			}
		}
		for _, label := range labels {
			if !slices.Contains(m.labels, label) {
				t.Errorf("%s has no label %s", s[1], label)
			}
		}
	}
}

func TestTheDashboardShowsEachMetricAndNoOther(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	metrics := registered(t)
	shown := ""
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			check(t, metrics, variable.Query)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			check(t, metrics, target.Expr+" "+target.LegendFormat)
			shown += target.Expr
		}
	}
	for name := range metrics {
		if !strings.Contains(shown, name) {
			t.Errorf("no panel shows %s", name)
		}
	}
}

func TestTheAlertsUseMetricsThatExist(t *testing.T) {
	metrics := registered(t)
	readme := read(t, "README.md")
	alerts := strings.Split(read(t, "alerts.yml"), "- alert: ")[1:]
	if len(alerts) == 0 {
		t.Fatal("there are no alerts")
	}
	for _, alert := range alerts {
		check(t, metrics, alert)
		if name := word.FindString(alert); !strings.Contains(readme, "`"+name+"`") {
			t.Errorf("the README lacks %s", name)
		}
	}
}
