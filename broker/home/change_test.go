package home_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

func TestARefusedChangeIsLoggedAndLeavesNothing(t *testing.T) {
	s := scratchWithPreset(t)
	digest := s.policy().Digest()
	_, err := s.addPreset("api", presetText(here, preset.Auto))
	expectErrorType[*home.PresetExistsError](t, err)
	expectEqual(t, s.lastRow().Decision, audit.Refused)
	expectEqual(t, s.policy().Digest(), digest)
	expectEqual(t, s.usable("api").Approval, preset.Prompt)
}

func TestAChangeThatCannotBeLoggedIsNotMade(t *testing.T) {
	s := scratchWithPreset(t)
	must(t, s.Close())
	must(t, os.Remove(s.Path("audit.jsonl")))
	must(t, os.Mkdir(s.Path("audit.jsonl"), 0o700))
	if err := s.reopen().setApproval(preset.Auto); err == nil {
		t.Fatal("the change was made with no log")
	}
	expectEqual(t, s.usable("api").Approval, preset.Prompt)
}

func TestChangesFromManyHomesAllLand(t *testing.T) {
	s := newScratch(t)
	const count = 6
	var writers sync.WaitGroup
	for i := range count {
		other := s.reopen()
		writers.Go(func() {
			if _, err := other.AddKey(home.Key{Name: fmt.Sprint("k", i), Admin: true}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	expectEqual(t, len(s.policy().Keys()), count)
}

// crashWhileDenying leaves the home as a process would that was setting api's approval to deny, and died once it had
// staged its files. Whether it had also written the root is up to the caller, who gets the store's earlier content.
func (s *scratch) crashWhileDenying() (storeBefore string) {
	s.t.Helper()
	storeBefore = s.read("secrets.age")
	before := map[string]string{}
	for _, name := range []string{"manifest.json", apiFile, "confirmed/" + apiFile} {
		before[name] = s.read(name)
	}
	must(s.t, s.setApproval(preset.Deny))
	for name, content := range before {
		s.write("staged/"+name, s.read(name))
		s.write(name, content)
	}
	return storeBefore
}

func TestACrashAfterTheRootIsWrittenLeavesTheNewState(t *testing.T) {
	s := scratchWithPreset(t)
	s.crashWhileDenying()
	expectEqual(t, s.usable("api").Approval, preset.Deny)
	expectEqual(t, s.has("staged"), false)
}

func TestACrashWhileFilesArePublishedLeavesTheNewState(t *testing.T) {
	s := scratchWithPreset(t)
	s.crashWhileDenying()
	must(t, os.Rename(s.Path("staged", apiFile), s.Path(apiFile)))
	expectEqual(t, s.usable("api").Approval, preset.Deny)
}

func TestACrashBeforeTheRootIsWrittenLeavesTheOldState(t *testing.T) {
	s := scratchWithPreset(t)
	s.write("secrets.age", s.crashWhileDenying())
	expectEqual(t, s.usable("api").Approval, preset.Prompt)

	s.addSecret(home.SecretID{Name: "other"}, "value")
	expectEqual(t, s.usable("api").Approval, preset.Prompt)
	expectEqual(t, s.has("staged"), false)
}

func TestAnEditKeepsCommentsAndALink(t *testing.T) {
	s := scratchWithPreset(t)
	target := filepath.Join(t.TempDir(), "api.toml")
	writeFile(t, target, "# mine\n"+s.read(apiFile))
	must(t, os.Remove(s.Path(apiFile)))
	if err := os.Symlink(target, s.Path(apiFile)); err != nil {
		t.Skip("this account cannot make links: ", err)
	}
	must(t, s.setApproval(preset.Deny))

	_, err := os.Readlink(s.Path(apiFile))
	must(t, err)
	expectEqual(t, s.usable("api").Approval, preset.Deny)
	expectEqual(t, strings.HasPrefix(s.read(apiFile), "# mine\n"), true)
	beside, err := os.ReadDir(filepath.Dir(target))
	must(t, err)
	expectEqual(t, len(beside), 1)
}

func TestRemovingAPresetTakesItsFileInAnyState(t *testing.T) {
	s := scratchWithPreset(t)
	s.write(apiFile, "not TOML")
	_, err := s.RemovePreset("api")
	must(t, err)
	expectEqual(t, s.has(apiFile), false)
	_, err = s.RemovePreset("api")
	expectError(t, err, home.ErrUnknownPreset)
}

func TestAChangeInAnUnwritableFolderLeavesAllAsItWas(t *testing.T) {
	for _, dir := range []string{"presets", "confirmed/presets"} {
		t.Run(dir, func(t *testing.T) {
			s := scratchWithPreset(t)
			must(t, os.Chmod(s.Path(dir), 0o500))
			t.Cleanup(func() { must(t, os.Chmod(s.Path(dir), 0o700)) })
			if os.Mkdir(s.Path(dir, "trial"), 0o700) == nil {
				t.Skip("a folder's mode does not bind this account")
			}
			_, err := s.RemovePreset("api")
			expectErrorText(t, err, "cannot be removed")
			expectErrorText(t, s.setApproval(preset.Deny), "cannot be written")
			expectEqual(t, s.has("confirmed/"+apiFile), true)
			expectEqual(t, s.usable("api").Approval, preset.Prompt)
			s.addSecret(home.SecretID{Name: "other"}, "value")
			expectEqual(t, s.has(apiFile), true)
		})
	}
}

func TestAnInterruptedRemovalHappensOnlyIfTheRootWasWritten(t *testing.T) {
	for _, isWritten := range []bool{true, false} {
		t.Run(fmt.Sprint(isWritten), func(t *testing.T) {
			s := scratchWithPreset(t)
			before := map[string]string{}
			for _, name := range []string{"manifest.json", "secrets.age", apiFile} {
				before[name] = s.read(name)
			}
			_, err := s.RemovePreset("api")
			must(t, err)
			s.write("staged/manifest.json", s.read("manifest.json"))
			s.write("staged/"+apiFile+".removed", "")
			if isWritten {
				delete(before, "secrets.age")
			}
			for name, content := range before {
				s.write(name, content)
			}
			s.reopen().addSecret(home.SecretID{Name: "other"}, "value")
			expectEqual(t, s.has(apiFile), !isWritten)
		})
	}
}

func TestAlwaysAllowHoldsOnlyForThePresetThatWasShown(t *testing.T) {
	s := scratchWithPreset(t)
	stamp := s.usable("api").Stamp
	question := approval.Question{
		Preset:    "api",
		Verb:      "get",
		Object:    "a",
		Read:      true,
		AlwaysKey: strings.Repeat("a", 64),
		Stamp:     approval.Stamp{Policy: stamp},
	}
	must(t, s.AllowAlways(question))
	must(t, s.AllowAlways(question))
	expectEqual(t, len(s.usable("api").Always), 1)
	expectEqual(t, s.usable("api").Stamp, stamp)

	must(t, s.setApproval(preset.Deny))
	question.Object = "b"
	expectErrorText(t, s.AllowAlways(question), "has changed")
}
