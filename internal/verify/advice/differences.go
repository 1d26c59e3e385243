package advice

import (
	"strings"
	"time"
)

// Verdict is what became of a hit that differed from the backend's answer.
type Verdict uint8

// The verdicts.
const (
	// Unexplained differences were followed by no purge.
	Unexplained Verdict = iota
	// Refused is Unexplained, where the backend answered 401 or 403.
	Refused
	// DuringWrite differences were purged by a write that was open at the time.
	DuringWrite
	// Undecided differences were not waited for to the end.
	Undecided

	verdicts
)

// WholeBody is the path of a difference that has no place of its own, as in a body that is not JSON.
const WholeBody = "(body)"

// Difference is one hit that differed.
type Difference struct {
	Verdict Verdict
	// Status is set if the status differed, as in "200 to 404". Otherwise Paths says where the body did.
	Status string
	Paths  []string
	// Writes came between the fill and the difference. For DuringWrite they are those that were open.
	Writes []string
	// Tables are those of purge_on reads that changed between the fill and the difference.
	Tables []string
}

// Differences says where one route's hits have differed from the backend, and after which writes.
type Differences struct {
	// Count is of those that no purge explained, which the next five fields describe.
	Count    uint64  `json:"count"`
	Refused  uint64  `json:"refused,omitempty"`
	Statuses []Count `json:"statuses,omitempty"`
	Paths    []Count `json:"paths,omitempty"`
	Writes   []Count `json:"writes,omitempty"`
	Tables   []Count `json:"tables,omitempty"`

	DuringWrite uint64  `json:"during_write,omitempty"`
	OpenWrites  []Count `json:"open_writes,omitempty"`
	Undecided   uint64  `json:"undecided,omitempty"`

	// Current says of each verdict whether it was given under the config that runs now.
	Current [verdicts]bool `json:"-"`
}

type differences struct {
	counts [verdicts]uint64
	latest [verdicts]time.Time

	statuses   *tally
	paths      *tally
	writes     *tally
	tables     *tally
	openWrites *tally
}

// Differed notes a difference on a route.
func (r *Recorder) Differed(code string, difference Difference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.differencesOf(code)
	d.counts[difference.Verdict]++
	d.latest[difference.Verdict] = time.Now()
	switch difference.Verdict {
	case Unexplained, Refused:
		if difference.Status != "" {
			d.statuses.add(difference.Status)
		}
		d.paths.addAll(difference.Paths)
		d.writes.addAll(difference.Writes)
		d.tables.addAll(difference.Tables)
	case DuringWrite:
		d.openWrites.addAll(difference.Writes)
	default:
	}
}

func (r *Recorder) differencesOf(code string) *differences {
	if r.differences[code] == nil {
		r.differences[code] = &differences{
			statuses:   newTable[struct{}](maxPlaces),
			paths:      newTable[struct{}](maxPlaces),
			writes:     newTable[struct{}](maxWrites),
			tables:     newTable[struct{}](maxTables),
			openWrites: newTable[struct{}](maxWrites),
		}
	}
	return r.differences[code]
}

// Differences reports on a route.
func (r *Recorder) Differences(code string) Differences {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.differences[code]
	if d == nil {
		return Differences{}
	}
	report := Differences{
		Count:       d.counts[Unexplained] + d.counts[Refused],
		Refused:     d.counts[Refused],
		Statuses:    d.statuses.top(strings.Compare),
		Paths:       d.paths.top(strings.Compare),
		Writes:      d.writes.top(r.rarestFirst),
		Tables:      d.tables.top(r.ReadSets.rarestFirst),
		DuringWrite: d.counts[DuringWrite],
		OpenWrites:  d.openWrites.top(r.rarestFirst),
		Undecided:   d.counts[Undecided],
	}
	for verdict := range verdicts {
		report.Current[verdict] = d.counts[verdict] > 0 && !d.latest[verdict].Before(r.started)
	}
	return report
}
