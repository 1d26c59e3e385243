// Package monitoring_test keeps the dashboard and the alerts in step with the metrics.
package monitoring_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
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
	descriptions := make(chan *prometheus.Desc, 1)
	collector.Describe(descriptions)
	parts := description.FindStringSubmatch((<-descriptions).String())
	name := parts[1]
	m := metric{
		labels: append(word.FindAllString(parts[3], -1), "instance", "job"),
		help:   word.FindAllString(parts[2], -1),
	}
	if _, histogram := collector.(*prometheus.HistogramVec); histogram {
		name += "_bucket"
		m.labels = append(m.labels, "le")
	}
	c.metrics[name] = m
	return nil
}

func registered(t *testing.T) map[string]metric {
	c := catalogue{metrics: map[string]metric{}}
	if err := telemetry.New().Register(c); err != nil {
		t.Fatal(err)
	}
	return c.metrics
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
