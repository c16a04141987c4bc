package home_test

import (
	"testing"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

var (
	devID  = home.SecretID{Name: "key", Env: "dev"}
	prodID = home.SecretID{Name: "key", Env: "prod"}
)

func (s *scratch) expectBinding(id home.SecretID, address string) {
	s.t.Helper()
	info, _ := s.policy().Secret(id)
	expectEqual(s.t, info.Origins, []string{"toy://" + address})
}

func TestTheFirstPresetBindsASecretForGood(t *testing.T) {
	s := scratchWithPreset(t)
	s.expectBinding(keyID, here)
	_, err := s.RemovePreset("api")
	must(t, err)

	_, err = s.addPreset("other", presetText(elsewhere, preset.Prompt))
	expectErrorText(t, err, "not to toy://"+elsewhere)
	expectEqual(t, s.has("presets/other.toml"), false)
}

func TestOnlyEnteringAValueWidensItsBinding(t *testing.T) {
	s := scratchWithPreset(t)
	describe := home.SecretChange{SecretID: keyID, Origins: []string{"toy://" + elsewhere}}
	describe.Describe = func(info *keychain.Info) { info.Note = "a note" }
	_, err := s.DescribeSecret(describe)
	must(t, err)
	s.expectBinding(keyID, here)

	_, err = s.RotateSecret(valueChange(keyID, "second-value", "toy://"+elsewhere))
	must(t, err)
	_, err = s.addPreset("other", presetText(elsewhere, preset.Prompt))
	must(t, err)
	s.expectSent("api", "", "second-value")
	s.expectSent("other", "", "second-value")
}

func TestAValueThatComesAfterItsPresetsIsBoundByTheOldest(t *testing.T) {
	s := scratchWithPreset(t)
	effects, err := s.RemoveSecret(home.SecretChange{SecretID: keyID})
	must(t, err)
	expectEqual(t, effects[1], home.Effect{Type: home.PresetsLackSecret, List: []string{"api"}})
	_, err = s.addPreset("a-later-one", presetText(elsewhere, preset.Prompt))
	must(t, err)

	s.addSecret(keyID, "second-value")
	s.expectSent("api", "", "second-value")
	_, err = s.sent("a-later-one", "")
	expectErrorType[*home.UnboundError](t, err)
}

func TestAddNeverOverwritesAndRotateNeverAdds(t *testing.T) {
	s := scratchWithPreset(t)
	for _, name := range []string{"key", "KEY"} {
		_, err := s.AddSecret(valueChange(home.SecretID{Name: name}, "second-value"))
		expectErrorType[*home.SecretExistsError](t, err)
	}
	_, err := s.RotateSecret(valueChange(home.SecretID{Name: "absent"}, "value"))
	expectErrorType[*home.NoSecretError](t, err)
	s.expectSent("api", "", keyValue)
}

func TestAnImportDoesNotShadowAPlainValue(t *testing.T) {
	s := scratchWithPreset(t)
	added := home.SecretID{Name: "other", Env: "dev"}
	kept, err := s.ImportSecrets([]home.SecretChange{valueChange(devID, "dev-value"), valueChange(added, "value")})
	must(t, err)
	expectEqual(t, kept, []home.SecretID{devID})
	must(t, s.policy().CheckPresent(added))
	s.expectSent("api", "dev", keyValue)
}

func TestAnAgentsChangeNeedsTheStampThatWasApproved(t *testing.T) {
	s := scratchWithPreset(t)
	change := valueChange(keyID, "second-value")
	change.ApprovedAt = s.policy().SecretStamp(keyID)
	must(t, s.Lock(""))
	_, err := s.RotateSecret(change)
	expectErrorText(t, err, "changed after the user approved")
	must(t, s.Unlock())
	_, err = s.RotateSecret(change)
	expectErrorText(t, err, "changed after the user approved")
	s.expectSent("api", "", keyValue)

	change.ApprovedAt = s.policy().SecretStamp(keyID)
	_, err = s.RotateSecret(change)
	must(t, err)
	s.expectSent("api", "", "second-value")
}

func TestASuccessorReplacesOnlyTheValueThatItCameFrom(t *testing.T) {
	s := scratchWithPreset(t)
	confirmed := s.usable("api")
	_, entry, err := confirmed.Policy.ReadBound("key", confirmed.Preset)
	must(t, err)
	entry.Value = keychain.NewSecret("successor")
	must(t, s.SaveSuccessor(keyID, entry))
	s.expectSent("api", "", "successor")

	_, err = s.RemoveSecret(home.SecretChange{SecretID: keyID})
	must(t, err)
	must(t, s.SaveSuccessor(keyID, entry))
	_, err = s.sent("api", "")
	expectError(t, err, keychain.ErrMissing)
}

func TestAValueIsRevealedOnlyIfItWasMarkedSo(t *testing.T) {
	s := newScratch(t)
	_, err := s.policy().ReadRevealable(keyID)
	expectErrorText(t, err, "not revealable")

	change := valueChange(keyID, "second-value")
	change.Describe = func(info *keychain.Info) { info.Revealable = true }
	_, err = s.RotateSecret(change)
	must(t, err)
	entry, err := s.policy().ReadRevealable(keyID)
	must(t, err)
	expectEqual(t, entry.Value.Reveal(), "second-value")
}

func TestASearchSeesNeitherValuesNorUnknownPresets(t *testing.T) {
	policy := scratchWithPreset(t).policy()
	expectEqual(t, len(policy.Secrets("KEY api")), 1)
	expectEqual(t, len(policy.Secrets(keyValue)), 0)
	knowsNone := func(string) bool { return false }
	expectEqual(t, len(policy.SecretsFor("api", knowsNone)), 0)
}

func TestASecretThatVariesNeverFallsBack(t *testing.T) {
	s := scratchWithPreset(t)
	s.expectSent("api", "prod", keyValue)
	s.addSecret(devID, "dev-value")
	expectEqual(t, s.policy().Envs(), []string{"dev"})

	s.expectSent("api", "dev", "dev-value")
	_, err := s.sent("api", "prod")
	expectError(t, err, keychain.ErrMissing)
	_, err = s.sent("api", "")
	expectError(t, err, home.ErrEnvRequired)

	effects, err := s.RemoveSecret(home.SecretChange{SecretID: devID})
	must(t, err)
	expectEqual(t, effects[1].Type, home.PresetsUsePlainValue)
	s.expectSent("api", "", keyValue)
}

func TestEachEnvironmentsValueHasItsOwnBinding(t *testing.T) {
	s := newScratch(t)
	s.addSecret(devID, "dev-value")
	s.addSecret(prodID, "prod-value")
	_, err := s.addPreset("api", presetText(here, preset.Prompt)+"[env.prod]\ntoy_address = '"+elsewhere+"'\n")
	must(t, err)
	s.expectBinding(devID, here)
	s.expectBinding(prodID, elsewhere)
	s.expectSent("api", "prod", "prod-value")

	_, err = s.addPreset("all-here", presetText(here, preset.Prompt))
	expectErrorText(t, err, "secret key (prod) is bound to")
}
