package pace

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

const allProcessors = 4

// paced runs test on a fake clock, once pacing has brought the process down to one processor.
func paced(t *testing.T, test func(*testing.T)) {
	before := runtime.GOMAXPROCS(allProcessors)
	defer runtime.GOMAXPROCS(before)
	synctest.Test(t, func(t *testing.T) {
		state.burstStart = time.Time{}
		Start()
		time.Sleep(2 * quietTime)
		expectProcessors(t, 1, "at first")
		test(t)
		time.Sleep(2 * quietTime)
		expectProcessors(t, 1, "once the work has ended")
	})
}

func expectProcessors(t *testing.T, want int, when string) {
	t.Helper()
	if got := runtime.GOMAXPROCS(0); got != want {
		t.Fatalf("%d processors %s, want %d", got, when, want)
	}
}

func TestManyCallsGetAllProcessors(t *testing.T) {
	paced(t, func(t *testing.T) {
		for range fewCalls {
			done := Call()
			defer done()
		}
		expectProcessors(t, 1, "with few calls")
		done := Call()
		defer done()
		time.Sleep(2 * quietTime)
		expectProcessors(t, allProcessors, "with many calls")
	})
}

func TestOnlyAFastStreamGetsAllProcessors(t *testing.T) {
	streamForASecond := func(bytesPerMillisecond int) {
		for range 1000 {
			time.Sleep(time.Millisecond)
			Moved(bytesPerMillisecond)
		}
	}
	paced(t, func(t *testing.T) {
		streamForASecond(10 << 10)
		expectProcessors(t, 1, "during a slow stream")
		streamForASecond(100 << 10)
		expectProcessors(t, allProcessors, "during a fast stream")
	})
}

func TestOneLargeBodyGetsAllProcessors(t *testing.T) {
	paced(t, func(t *testing.T) {
		for range 100 {
			Held(MuchData / 10)
		}
		expectProcessors(t, 1, "for a series of smaller bodies")
		Held(MuchData)
		expectProcessors(t, allProcessors, "for a large body")
	})
}
