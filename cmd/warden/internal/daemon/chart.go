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

// A bar's refusals stand on top of its calls that went through.
type bar struct {
	Passed, Refused int
	// The heights and tops are in the SVG's units, whose y runs downward.
	PassedHeight, RefusedHeight float64
	PassedY, RefusedY           float64
}

// newChart returns nil if no row is a call.
func newChart(rows []listing.Row) *chart {
	calls := slices.DeleteFunc(slices.Clone(rows), func(row listing.Row) bool { return row.Decision == "" })
	if len(calls) == 0 {
		return nil
	}
	byTime := func(a, b listing.Row) int { return a.Time.Compare(b.Time) }
	c := &chart{
		From:  slices.MinFunc(calls, byTime).Time,
		To:    slices.MaxFunc(calls, byTime).Time,
		Calls: len(calls),
	}
	timePerBar := c.To.Sub(c.From)/chartBars + 1
	tallest := 0
	for _, call := range calls {
		b := &c.Bars[min(call.Time.Sub(c.From)/timePerBar, chartBars-1)]
		switch call.Decision {
		case audit.Auto, audit.Approved, audit.Windowed:
			b.Passed++
		default:
			b.Refused++
			c.Refused++
		}
		tallest = max(tallest, b.Passed+b.Refused)
	}
	for i := range c.Bars {
		c.Bars[i].scale(tallest)
	}
	return c
}

// scale sizes the bar for a chart whose tallest bar has that many calls.
func (b *bar) scale(tallest int) {
	b.PassedHeight = chartHeight * float64(b.Passed) / float64(tallest)
	b.RefusedHeight = chartHeight * float64(b.Refused) / float64(tallest)
	b.PassedY = chartHeight - b.PassedHeight
	b.RefusedY = b.PassedY - b.RefusedHeight
}
