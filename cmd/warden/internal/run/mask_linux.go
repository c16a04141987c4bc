package run

import (
	"fmt"

	"github.com/warden/warden/cmd/warden/internal/credential"
	"github.com/warden/warden/cmd/warden/internal/sandbox/mask"
	"github.com/warden/warden/keychain"
)

// masking is the state of a run's masks.
type masking struct {
	masker mask.Masker
	// rememberStored keeps what was learnt of the stored secrets, for the next run.
	rememberStored func() error
}

// planMasker decides what counts as a secret, in a variable or in a file.
func (s *sandboxed) planMasker() error {
	recogniser, remember, err := s.Policy.Recogniser()
	if err != nil {
		return fmt.Errorf("the stored secrets cannot be kept from the command, since they cannot be read: %w", err)
	}
	s.rememberStored = remember
	s.masker = mask.Masker{Pass: s.Pass, Served: s.servedVariables(), Stored: storedIn(recogniser)}
	return nil
}

func storedIn(recogniser keychain.Recogniser) func(string) []credential.Span {
	return func(text string) []credential.Span {
		var found []credential.Span
		recogniser.Find(text, func(start, end int) { found = append(found, credential.Span{Start: start, End: end}) })
		return found
	}
}
