package home_test

import (
	"os"
	"testing"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

func (s *scratch) expectLocked() {
	s.t.Helper()
	_, err := s.Unlocked()
	expectError(s.t, err, home.ErrLocked)
}

// hideStoreKey puts the store out of reach until mend is called.
func (s *scratch) hideStoreKey() (mend func()) {
	s.t.Helper()
	must(s.t, os.Rename(s.keyFile, s.keyFile+".away"))
	return func() { must(s.t, os.Rename(s.keyFile+".away", s.keyFile)) }
}

func TestALockStopsARunningServerAndEndsEveryStamp(t *testing.T) {
	s := scratchWithPreset(t)
	server := s.reopen()
	_, err := server.Unlocked()
	must(t, err)
	presetStamp := s.usable("api").Stamp
	secretStamp := s.policy().SecretStamp(keyID)

	must(t, s.Lock("phone"))
	server.expectLocked()
	expectEqual(t, s.lastRow().Client, "phone")

	must(t, s.Unlock())
	expectEqual(t, s.policy().Locked(), false)
	if s.usable("api").Stamp == presetStamp || s.policy().SecretStamp(keyID) == secretStamp {
		t.Error("a stamp outlived the lock")
	}
}

func TestNoOtherChangeLiftsALock(t *testing.T) {
	s := scratchWithPreset(t)
	must(t, s.Lock(""))
	must(t, s.setApproval(preset.Auto))
	expectEqual(t, s.has("locked"), false)
	s.reopen().expectLocked()

	must(t, os.Remove(s.Path("manifest.json")))
	s.reopen().expectLocked()
	must(t, s.Confirm(s.review()))
	s.reopen().expectLocked()
}

func TestALockNeedsNoStoreAndMovesThereLater(t *testing.T) {
	s := newScratch(t)
	mend := s.hideStoreKey()
	must(t, s.Lock(""))
	s.reopen().expectLocked()
	if err := s.Unlock(); err == nil {
		t.Fatal("the lock was lifted with no store")
	}

	mend()
	s.reopen().expectLocked()
	expectEqual(t, s.has("locked"), false)
	s.reopen().expectLocked()
}

func TestAServerRemembersAMarkerThatIsDeleted(t *testing.T) {
	s := newScratch(t)
	server := s.reopen()
	mend := s.hideStoreKey()
	must(t, s.Lock(""))
	server.expectLocked()
	must(t, os.Remove(s.Path("locked")))
	mend()

	must(t, server.Anchor.Advance())
	s.reopen().expectLocked()
}

func TestOnlyAnAdminKeyLocksWhileTheStoreIsOutOfReach(t *testing.T) {
	s := newScratch(t)
	admin := s.addKey(home.Key{Name: "me", Admin: true})
	agent := s.addKey(home.Key{Name: "ci", AllPresets: true})
	s.hideStoreKey()
	for hash, want := range map[string]bool{admin: true, agent: false, home.HashToken("wrong"): false} {
		_, mayLock := s.reopen().KeyForLock(hash)
		expectEqual(t, mayLock, want)
	}
}
