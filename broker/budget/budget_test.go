package budget

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func reserve(t *testing.T, pool *Pool, size int64) *Share {
	t.Helper()
	share, err := pool.Reserve(t.Context(), size)
	if err != nil {
		t.Error(err)
	}
	return share
}

func expectEmpty(t *testing.T, pool *Pool) {
	t.Helper()
	for _, l := range pool.lanes {
		if !l.room.TryAcquire(l.capacity) {
			t.Errorf("the lane up to %d bytes is still in use", l.largest)
		}
	}
}

func TestALargeBodyWaitsAndSmallerOnesPassIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(16 * mib)
		first := reserve(t, pool, 10*mib)
		second := make(chan *Share, 1)
		go func() { second <- reserve(t, pool, 10*mib) }()
		synctest.Wait()
		for _, size := range []int64{0, 100, 64 * kib, mib, 1 << 30} {
			reserve(t, pool, size).Release()
		}
		synctest.Wait()
		if len(second) > 0 {
			t.Fatal("two bodies were let into the room for one")
		}
		first.Release()
		first.Release() // A second release gives nothing more back.
		(<-second).Release()
		expectEmpty(t, pool)
	})
}

func TestAWaitPausesTheClockAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(16 * mib)
		held := reserve(t, pool, 16*mib)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var paused time.Duration
		pause := func() func() {
			start := time.Now()
			return func() { paused += time.Since(start) }
		}
		_, share, err := pool.ReadAll(ctx, bytes.NewReader(make([]byte, 2*mib)), -1, 10*mib, pause)
		if !errors.Is(err, context.DeadlineExceeded) || paused != time.Hour {
			t.Errorf("got %v after a pause of %s", err, paused)
		}
		share.Release()
		held.Release()
		expectEmpty(t, pool)
	})
}

func TestALongWaitEndsOnlyWhenOthersNeedTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(16 * mib)
		held := reserve(t, pool, 10*mib)
		ctx, cancel := held.UntilNeeded(t.Context())
		defer cancel()
		time.Sleep(time.Minute)
		if ctx.Err() != nil {
			t.Fatal("the wait ended with nobody in line")
		}
		context.AfterFunc(ctx, held.Release)
		reserve(t, pool, 10*mib).Release()
		expectEmpty(t, pool)
	})
}

func TestReadersOfAnyLengthAllFinish(t *testing.T) {
	const limit = 3 * mib
	pool := newPool(4 * mib)
	text := bytes.Repeat([]byte("0123456"), mib)
	var readers sync.WaitGroup
	sizes := []int64{0, 1, maxFreeSize, maxFreeSize + 1, 64 * kib, mib, mib + 1, limit, limit + 1, 2 * limit}
	for _, size := range sizes {
		// One reader knows the length, and several compete to grow their shares.
		for _, length := range []int64{size, -1, -1, -1, -1, -1} {
			readers.Go(func() {
				data, share, err := pool.ReadAll(t.Context(), bytes.NewReader(text[:size]), length, limit, nil)
				defer share.Release()
				if err != nil || !bytes.Equal(data, text[:min(size, limit+1)]) {
					t.Errorf("read %d of %d bytes, declared as %d: %v", len(data), size, length, err)
				}
			})
		}
	}
	readers.Wait()
	expectEmpty(t, pool)
}

func TestACutBodyIsAnError(t *testing.T) {
	for _, length := range []int64{-1, 10} {
		cut := io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(io.ErrUnexpectedEOF))
		data, _, err := newPool(mib).ReadAll(t.Context(), cut, length, mib, nil)
		if string(data) != "abc" || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("with the length %d, read %q: %v", length, data, err)
		}
	}
}
