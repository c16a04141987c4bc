package main

import (
	"slices"
	"time"
)

// A contender does the timed work once. It returns a check of the reply, which is not timed.
type contender func() (verify func())

// A measure takes one round's figure.
type measure func() float64

// replySizes are the replies that are timed, each with its number of calls in a round.
var replySizes = []struct {
	name         string
	bytes, calls int
}{
	{"1 KiB", 1 << 10, 1000},
	{"100 KiB", 100 << 10, 100},
	{"1 MiB", 1 << 20, 20},
}

// median sorts values.
func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// medianMillis times count runs of c.
func medianMillis(count int, c contender) float64 {
	times := make([]float64, count)
	for i := range times {
		started := time.Now()
		verify := c()
		times[i] = float64(time.Since(started)) / float64(time.Millisecond)
		verify()
	}
	return median(times)
}

// timed returns the measure whose round is count runs of c.
func timed(count int, c contender) measure {
	return func() float64 { return medianMillis(count, c) }
}

// inTurns returns each measure's median round. They take turns, so that a busy spell of the machine slows them all.
func (r *rig) inTurns(measures ...measure) []float64 {
	rounds := make([][]float64, len(measures))
	for range r.rounds {
		for i, takeRound := range measures {
			rounds[i] = append(rounds[i], takeRound())
		}
	}
	medians := make([]float64, len(measures))
	for i := range rounds {
		medians[i] = median(rounds[i])
	}
	return medians
}
