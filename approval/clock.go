package approval

import "time"

// Instant is a reading of two clocks. The wall clock can be set back, and the
// monotonic one stops during sleep, so a span ends when either says so.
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

type span struct {
	start  Instant
	length time.Duration
}

func (s span) left(now Instant) time.Duration {
	wall, monotonic := now.Wall.Sub(s.start.Wall), now.Monotonic-s.start.Monotonic
	if wall < monotonic-2*time.Second {
		return 0 // the clock was set back, which could hide a sleep of any length
	}
	return max(s.length-max(wall, monotonic), 0)
}
