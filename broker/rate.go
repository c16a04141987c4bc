package broker

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/warden/warden/keychain/lockfile"
	"github.com/warden/warden/preset"
)

// rateLimiter caps a preset's calls in any minute. A home's processes share
// the count through a file. Each also keeps its own, so deleting the file frees nothing for it.
type rateLimiter struct {
	dir string

	mu  sync.Mutex
	own map[string][]int64 // when each call of the last minute went, in Unix nanoseconds
}

// peek refuses if take would.
func (l *rateLimiter) peek(p *preset.Preset, now time.Time) *preset.Refusal {
	return l.count(p, now, false)
}

// take counts a call, or refuses it.
func (l *rateLimiter) take(p *preset.Preset, now time.Time) *preset.Refusal {
	return l.count(p, now, true)
}

func (l *rateLimiter) count(p *preset.Preset, now time.Time, take bool) *preset.Refusal {
	if p.RateLimit == 0 {
		return nil
	}
	var refusal *preset.Refusal
	err := l.update(p.Name, func(calls []int64) []int64 {
		calls = slices.DeleteFunc(calls, func(t int64) bool { return now.Sub(time.Unix(0, t)).Abs() >= time.Minute })
		if len(calls) >= p.RateLimit {
			free := time.Unix(0, calls[len(calls)-p.RateLimit]).Add(time.Minute)
			refusal = RateLimited.Refuse("preset %s allows %d calls a minute; try again in %.0f s", p.Name, p.RateLimit, math.Ceil(free.Sub(now).Seconds()))
		} else if take {
			at := now.UnixNano()
			for slices.Contains(calls, at) { // a coarse clock must not merge two calls
				at++
			}
			calls = append(calls, at)
		}
		return calls
	})
	if err != nil {
		return RateLimited.Refuse("the calls of preset %s cannot be counted: %v", p.Name, err)
	}
	return refusal
}

// update gives change every call that is known, in order, and keeps what it returns.
func (l *rateLimiter) update(name string, change func([]int64) []int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	return lockfile.With(filepath.Join(l.dir, ".lock"), 5*time.Second, func() error { return l.rewrite(name, change) })
}

func (l *rateLimiter) rewrite(name string, change func([]int64) []int64) error {
	path := filepath.Join(l.dir, name+".v1")
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	calls := make([]int64, len(data)/8)
	if _, err := binary.Decode(data, binary.BigEndian, calls); err != nil {
		return err
	}
	calls = append(calls, l.own[name]...)
	slices.Sort(calls)
	calls = change(slices.Compact(calls))
	if l.own == nil {
		l.own = map[string][]int64{}
	}
	l.own[name] = calls
	if data, err = binary.Append(data[:0], binary.BigEndian, calls); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
