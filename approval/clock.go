package approval

import "time"

// Instant is a reading of two clocks. Neither can be trusted alone to end a window:
// the wall clock can be set back, and the monotonic one stops while the machine sleeps.
type Instant struct {
	Wall      time.Time
	Monotonic time.Duration
}

var processStart = time.Now()

// Now reads the system's clocks.
func Now() Instant {
	now := time.Now()
	return Instant{Wall: now.Round(0), Monotonic: now.Sub(processStart)}
}

// A countdown is a length of time that is over as soon as either clock says so.
type countdown struct {
	start  Instant
	length time.Duration
}

// left returns the time that remains, which is never negative.
func (c countdown) left(now Instant) time.Duration {
	const allowedDrift = 2 * time.Second
	wall := now.Wall.Sub(c.start.Wall)
	monotonic := now.Monotonic - c.start.Monotonic
	if wall < monotonic-allowedDrift {
		// The clock was set back, which could hide a sleep of any length.
		return 0
	}
	return max(c.length-max(wall, monotonic), 0)
}
