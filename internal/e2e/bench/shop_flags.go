package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The words of -proxies. Those of onlyDirectus mean nothing for Wagtail.
var (
	proxyWords   = []string{"none", "nginx", "varnish", "own", "table", "reads", "exact"}
	onlyDirectus = []string{"own", "exact"}
)

// shopOptions size the scenarios directus and wagtail, whose applications are slow.
type shopOptions struct {
	proxies          []string
	writes           []float64 // in percent
	requests, warmUp int
	adapterRequests  int
}

func (o *shopOptions) defineShopFlags() {
	const where = "in the scenarios directus and wagtail, "
	o.proxies = proxyWords
	o.writes = []float64{2, 0.2}
	flag.Func("proxies", where+"the `contenders`, the baseline first (default "+strings.Join(proxyWords, ",")+")",
		o.setProxies)
	flag.Func("writes", where+"the `percentages` of writes (default 2,0.2); empty for the adapter's cost alone",
		o.setWrites)
	flag.IntVar(&o.requests, "requests", 2500, where+"the requests of a run")
	flag.IntVar(&o.warmUp, "warmup", 5000, where+"the requests that read sets get before a run")
	flag.IntVar(&o.adapterRequests, "adapter", 500,
		where+"the `requests` of a run that measures the adapter's cost; 0 for none")
}

func (o *shopOptions) setProxies(list string) error {
	o.proxies = strings.Split(list, ",")
	for _, word := range o.proxies {
		if !slices.Contains(proxyWords, word) {
			return fmt.Errorf("there is no contender %q", word)
		}
	}
	return nil
}

func (o *shopOptions) setWrites(list string) error {
	o.writes = nil
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		percent, err := strconv.ParseFloat(word, 64)
		if isShare := percent > 0 && percent <= 50; err != nil || !isShare {
			return fmt.Errorf("%q is no percentage above 0 and up to 50", word)
		}
		o.writes = append(o.writes, percent)
	}
	return nil
}
