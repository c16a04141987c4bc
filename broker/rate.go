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

const rateLockPatience = 5 * time.Second

// callTimes are the moments at which calls went, in Unix nanoseconds and in order. Their file holds them as big-endian
// 64-bit numbers.
type callTimes []int64

// rateLimiter caps a preset's calls in any minute. A home's processes share the count through a file. Each also keeps
// its own, so deleting the file frees nothing for it.
type rateLimiter struct {
	dir string

	mu  sync.Mutex
	own map[string]callTimes
}

// peek refuses if take would.
func (l *rateLimiter) peek(p *preset.Preset, now time.Time) *preset.Refusal {
	return l.ifRoom(p, now, func(calls callTimes) callTimes { return calls })
}

// take counts a call, or refuses it. A nil preset has no limit.
func (l *rateLimiter) take(p *preset.Preset, now time.Time) *preset.Refusal {
	return l.ifRoom(p, now, func(calls callTimes) callTimes {
		at := now.UnixNano()
		for slices.Contains(calls, at) { // A coarse clock must not merge two calls.
			at++
		}
		return append(calls, at)
	})
}

// ifRoom applies change to the calls of the last minute, unless they have reached the limit.
func (l *rateLimiter) ifRoom(p *preset.Preset, now time.Time, change func(callTimes) callTimes) *preset.Refusal {
	if p == nil || p.RateLimit == 0 {
		return nil
	}
	var refusal *preset.Refusal
	err := l.update(p.Name, func(calls callTimes) callTimes {
		calls = slices.DeleteFunc(calls, func(at int64) bool { return now.Sub(time.Unix(0, at)).Abs() >= time.Minute })
		if len(calls) < p.RateLimit {
			return change(calls)
		}
		free := time.Unix(0, calls[len(calls)-p.RateLimit]).Add(time.Minute)
		seconds := int(math.Ceil(free.Sub(now).Seconds()))
		refusal = RateLimited.Refuse("preset %s allows %d calls a minute; try again in %d s",
			preset.Loggable(p.Name), p.RateLimit, seconds)
		return calls
	})
	if err != nil {
		return RateLimited.Refuse("the calls of preset %s cannot be counted: %v",
			preset.Loggable(p.Name), preset.Loggable(err))
	}
	return refusal
}

// update gives change every call that is known, and keeps what it returns.
func (l *rateLimiter) update(name string, change func(callTimes) callTimes) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.own == nil {
		l.own = map[string]callTimes{}
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(l.dir, name+".v1")
	return lockfile.With(filepath.Join(l.dir, ".lock"), rateLockPatience, func() error {
		calls, err := readCallTimes(path)
		if err != nil {
			return err
		}
		calls = append(calls, l.own[name]...)
		slices.Sort(calls)
		l.own[name] = change(slices.Compact(calls))
		return writeCallTimes(path, l.own[name])
	})
}

func readCallTimes(path string) (callTimes, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	calls := make([]int64, len(data)/8)
	_, err = binary.Decode(data, binary.BigEndian, calls)
	return calls, err
}

func writeCallTimes(path string, calls []int64) error {
	data, err := binary.Append(nil, binary.BigEndian, calls)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
