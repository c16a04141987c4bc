package audit

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"
)

// Filter selects rows. A field that is zero selects them all.
type Filter struct {
	// Last is how many of the newest rows are wanted, of those that the other fields select.
	Last     int
	Since    time.Time
	Preset   string
	Decision Decision
	// Depth is how many of the newest lines Read looks at. It bounds the cost of a search that finds little.
	Depth int
}

func (f Filter) selects(r *record) bool {
	if r.Time.Before(f.Since) {
		return false
	}
	if f.Preset != "" && f.Preset != r.Preset {
		return false
	}
	return f.Decision == "" || f.Decision == r.Decision
}

// A prefilter rules out most lines without decoding them, which more than halves the time of a filtered read.
// It never rules out a line that its Filter selects.
type prefilter struct {
	// since is the Filter's, as formatSecond writes it.
	since string
	// members are the texts, such as `"preset":"api"`, that a selected line must contain.
	members [][]byte
}

func newPrefilter(f Filter) prefilter {
	p := prefilter{since: formatSecond(f.Since)}
	p.require("preset", f.Preset)
	p.require("decision", string(f.Decision))
	return p
}

func (p *prefilter) require(key, value string) {
	quoted, err := json.Marshal(value)
	if value != "" && err == nil {
		p.members = append(p.members, append([]byte(`"`+key+`":`), quoted...))
	}
}

func (p *prefilter) rulesOut(line frame) bool {
	if string(line.second) < p.since {
		return true
	}
	for _, member := range p.members {
		if !bytes.Contains(line.content, member) {
			return true
		}
	}
	return false
}
