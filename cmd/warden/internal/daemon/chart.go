package daemon

import (
	"slices"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

const (
	chartBars   = 48
	chartHeight = 100.0
)

// A chart counts calls over the time that the rows span.
type chart struct {
	From, To       time.Time
	Calls, Refused int
	Bars           [chartBars]bar
}

// A bar's refusals stand on top of its calls that went through. The rest is in the SVG's units.
type bar struct {
	Passed, Refused             int
	PassedHeight, RefusedHeight float64
	PassedY, RefusedY           float64
}

func newChart(rows []listing.Row) *chart {
	calls := slices.DeleteFunc(slices.Clone(rows), func(row listing.Row) bool { return row.Decision == "" })
	if len(calls) == 0 {
		return nil
	}
	byTime := func(a, b listing.Row) int { return a.Time.Compare(b.Time) }
	c := &chart{From: slices.MinFunc(calls, byTime).Time, To: slices.MaxFunc(calls, byTime).Time, Calls: len(calls)}
	width := c.To.Sub(c.From)/chartBars + 1
	tallest := 0
	for _, call := range calls {
		b := &c.Bars[min(call.Time.Sub(c.From)/width, chartBars-1)]
		if slices.Contains([]audit.Decision{audit.Auto, audit.Approved, audit.Windowed}, call.Decision) {
			b.Passed++
		} else {
			b.Refused++
			c.Refused++
		}
		tallest = max(tallest, b.Passed+b.Refused)
	}
	for i := range c.Bars {
		b := &c.Bars[i]
		b.PassedHeight, b.RefusedHeight = chartHeight*float64(b.Passed)/float64(tallest), chartHeight*float64(b.Refused)/float64(tallest)
		b.PassedY, b.RefusedY = chartHeight-b.PassedHeight, chartHeight-b.PassedHeight-b.RefusedHeight
	}
	return c
}
