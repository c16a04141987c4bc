package home_test

import (
	"os"
	"strings"
	"testing"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

const apiFile = "presets/api.toml"

func TestAHandEditCountsOnlyOnceItIsConfirmed(t *testing.T) {
	s := scratchWithPreset(t)
	stamp := s.usable("api").Stamp
	s.write(apiFile, presetText(here, preset.Auto))
	s.expectUnconfirmed("api")
	expectError(t, s.setApproval(preset.Deny), home.ErrUnconfirmed)

	review := s.review()
	expectEqual(t, review.Confirmable(), []string{"api"})
	change := review.Changes[0]
	if !strings.Contains(change.Before, `"prompt"`) || !strings.Contains(change.After, `"auto"`) {
		t.Fatalf("the review shows %q and then %q", change.Before, change.After)
	}
	s.expectUnconfirmed("api")

	must(t, s.Confirm(review))
	expectEqual(t, s.usable("api").Approval, preset.Auto)
	if s.usable("api").Stamp == stamp {
		t.Error("the stamp outlived a change to the preset")
	}
}

func TestHowAFileIsSavedIsNoChange(t *testing.T) {
	s := scratchWithPreset(t)
	s.write(apiFile, "\uFEFF# mine\r\n"+strings.ReplaceAll(s.read(apiFile), "\n", "  \r\n"))
	s.usable("api")
	expectEqual(t, len(s.review().Changes), 0)
}

func TestOnlyWhatWasShownIsConfirmed(t *testing.T) {
	s := scratchWithPreset(t)
	s.write(apiFile, presetText(here, preset.Deny))
	review := s.review()
	s.write(apiFile, presetText(here, preset.Auto))
	must(t, s.Confirm(review))
	s.expectUnconfirmed("api")
}

func TestAReviewEndsWhenThePolicyChanges(t *testing.T) {
	s := scratchWithPreset(t)
	s.write(apiFile, presetText(here, preset.Auto))
	review := s.review()
	s.addSecret(home.SecretID{Name: "other"}, "value")
	expectError(t, s.Confirm(review), home.ErrStaleReview)
	s.expectUnconfirmed("api")
}

func TestConfirmLeavesOutFaultsAndOtherNames(t *testing.T) {
	s := newScratch(t)
	s.write("presets/a.toml", presetText(here, preset.Auto))
	s.write("presets/b.toml", presetText(here, preset.Auto))
	s.write("presets/broken.toml", "toy_address = ")
	review := s.review("a", "broken")
	expectEqual(t, review.Confirmable(), []string{"a"})
	expectErrorType[home.BadPresetError](t, review.Changes[1].Fault)

	must(t, s.Confirm(review))
	s.usable("a")
	s.expectUnconfirmed("b")
	_, err := s.Review("absent")
	expectError(t, err, home.ErrUnknownPreset)
}

func TestADeletedPresetCannotBePutBackOnceThatIsConfirmed(t *testing.T) {
	s := scratchWithPreset(t)
	text := s.read(apiFile)
	must(t, os.Remove(s.Path(apiFile)))
	expectEqual(t, s.policy().DeletedPresets(nil), []string{"api"})
	must(t, s.Confirm(s.review()))
	s.write(apiFile, text)
	s.expectUnconfirmed("api")
}

func TestAnEditedConfirmedCopyCannotHideAChange(t *testing.T) {
	s := scratchWithPreset(t)
	s.write(apiFile, presetText(here, preset.Auto))
	s.write("confirmed/"+apiFile, presetText(here, preset.Auto))
	s.expectUnconfirmed("api")
	expectEqual(t, s.review().Changes[0].Before, "")
}

func TestAPresetsNameCannotLeadOutOfItsFolder(t *testing.T) {
	s := scratchWithPreset(t)
	_, err := s.policy().Preset("../confirmed/presets/api")
	expectError(t, err, home.ErrUnknownPreset)
}

func TestAManifestThatTheStoreDoesNotVouchForRefusesEverything(t *testing.T) {
	for name, spoil := range map[string]func(s *scratch, older string){
		"edited":  func(s *scratch, _ string) { s.write("manifest.json", s.read("manifest.json")+" ") },
		"older":   func(s *scratch, older string) { s.write("manifest.json", older) },
		"deleted": func(s *scratch, _ string) { must(s.t, os.Remove(s.Path("manifest.json"))) },
	} {
		t.Run(name, func(t *testing.T) {
			s := scratchWithPreset(t)
			older := s.read("manifest.json")
			must(t, s.setApproval(preset.Deny))
			spoil(s, older)

			_, err := s.reopen().Policy()
			expectError(t, err, home.ErrNoManifest)
			_, err = s.AddKey(home.Key{Name: "ci", AllPresets: true})
			expectError(t, err, home.ErrNoManifest)
		})
	}
}

func TestConfirmingALostManifestKeepsSecretsAndBindingsAndNamesTheKeysItDrops(t *testing.T) {
	s := scratchWithPreset(t)
	_, err := s.AddKey(home.Key{Name: "phone", Admin: true})
	must(t, err)
	s.write("manifest.json", s.read("manifest.json")+" ")
	s.write("presets/another.toml", presetText(elsewhere, preset.Auto))

	review := s.review()
	expectError(t, review.Lost, home.ErrNoManifest)
	expectEqual(t, review.DroppedKeys, []string{"phone"})
	expectEqual(t, review.DroppedSecrets, nil)
	expectEqual(t, review.Confirmable(), []string{"api"})
	must(t, s.Confirm(review))

	s.expectSent("api", "", keyValue)
	s.expectUnconfirmed("another")
	expectEqual(t, len(s.policy().Keys()), 0)
}

func TestALogThatWasCutShortDoesNotVerifyUntilItIsPruned(t *testing.T) {
	s := newScratch(t)
	before := s.read("audit.jsonl")
	s.addSecret(home.SecretID{Name: "other"}, "value")
	must(t, s.Close())
	s.write("audit.jsonl", before)

	s = s.reopen()
	_, _, err := s.Anchor.Verify(nil)
	expectErrorText(t, err, "cut short")
	must(t, s.Anchor.PruneAll())
	_, _, err = s.Anchor.Verify(nil)
	must(t, err)
}
