package run

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/cmd/warden/internal/credential"
	"github.com/warden/warden/cmd/warden/internal/sandbox/mask"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
	"github.com/warden/warden/keychain"
)

// masking is the state of a run's masks.
type masking struct {
	masker mask.Masker
	// masks are those of the writable folders, and readMasks those of the folders of --read.
	masks, readMasks *mask.Finder
	// stored waits until the stored secrets are known.
	stored func() storedSecrets
}

type storedSecrets struct {
	recogniser keychain.Recogniser
	remember   func() error
	err        error
}

// planMasker decides what counts as a secret, in a variable or in a file. The store is read in the background, and
// planMasks stops the run if that has failed.
func (s *sandboxed) planMasker() error {
	s.stored = sync.OnceValue(func() (stored storedSecrets) {
		stored.recogniser, stored.remember, stored.err = s.Policy.Recogniser()
		return stored
	})
	go s.stored()
	s.masker = mask.Masker{Pass: s.Pass, Served: s.servedVariables(), Stored: s.findStored}
	return nil
}

func (s *sandboxed) findStored(text string) []credential.Span {
	var found []credential.Span
	s.stored().recogniser.Find(text, func(start, end int) {
		found = append(found, credential.Shift([]credential.Span{s.secretPartOf(text[start:end])}, start)...)
	})
	return found
}

// secretPartOf returns what is masked of a stored value: all of it, unless it is the URL of a server for which the run
// gives sessions. A program needs the rest of such a URL to connect.
func (s *sandboxed) secretPartOf(stored string) credential.Span {
	password, host, isLogin := credential.PasswordOf(stored)
	isServedThere := func(p *kind.Preset) bool { return strings.EqualFold(p.Rules.About().TLSHost, host) }
	if isLogin && slices.ContainsFunc(s.servedByKind, isServedThere) {
		return password
	}
	return credential.Span{End: len(stored)}
}

// rememberStored keeps what was learnt of the stored secrets, for the next run.
func (s *sandboxed) rememberStored() error { return s.stored().remember() }

// planMasks finds the files that are shown with placeholders.
func (s *sandboxed) planMasks() error {
	if err := s.stored().err; err != nil {
		return fmt.Errorf("the stored secrets cannot be kept from the command, since they cannot be read: %w", err)
	}
	for _, folder := range s.tree.First().Closed {
		// A command could open the folder again, and read a secret that no walk has seen.
		s.view.Hide(folder, "it cannot be searched for secrets")
	}
	s.masks = mask.NewFinder(s.masker, s.view.Writable, s.tree, s.git.history.Committed)
	s.readMasks = mask.NewFinder(s.masker, s.view.Readable, tree.Start("", s.view.Readable...), s.git.history.Committed)
	isWritable := func(report mask.Report) bool { return s.view.Plan.IsWritable(report.Path) }
	s.tellOfMasks(append(s.masks.Reports(), slices.DeleteFunc(s.readMasks.Reports(), isWritable)...))
	s.tellOfLinks()
	return nil
}

// tellOfLinks explains a .env that the command will not find, since it is a link to another checkout's.
func (s *sandboxed) tellOfLinks() {
	for _, link := range s.masks.Links() {
		target, err := filepath.EvalSymlinks(link) // Only the name is used, and only to tell the user.
		if err == nil && !s.view.Plan.Shows(target) {
			s.notice("%s links to %s, which is hidden. --read with that file's folder shows it, with placeholders.",
				s.nameOf(link), s.project.Short(target))
		}
	}
}

func (s *sandboxed) tellOfMasks(reports []mask.Report) {
	var committed, copied, tracked []string
	for _, report := range reports {
		if !s.view.Plan.Shows(report.Path) {
			continue
		}
		file := s.nameOf(report.Path)
		if report.Unreadable != nil {
			s.warn("%s is shown empty, since its secrets cannot be found: %v.", file, report.Unreadable)
		}
		if len(report.Masked) > 0 {
			s.findings.maskedFiles = append(s.findings.maskedFiles, report.Path)
		}
		unmasked := fmt.Sprintf("%s (%s)", file, firstFew(report.Committed))
		switch {
		case len(report.Committed) == 0:
		case report.IsTracked:
			committed = append(committed, unmasked)
		default:
			copied = append(copied, unmasked)
		}
		if report.IsTracked && len(report.Masked) > 0 {
			tracked = append(tracked, file)
		}
	}
	if len(committed) > 0 {
		s.warn("Not masked, since they are in a commit: values in %s. Rotate any that is secret.", firstFew(committed))
	}
	if len(copied) > 0 {
		s.notice("Not masked, since a committed file beside it has the same: values in %s.", firstFew(copied))
	}
	if len(tracked) > 0 {
		s.warn("Git tracks %s, where you have uncommitted secrets. "+
			"A commit from the sandbox would get their placeholders.", firstFew(tracked))
	}
}

func (s *sandboxed) notice(format string, args ...any) {
	s.findings.notices = append(s.findings.notices, fmt.Sprintf(format, args...))
}

func (s *sandboxed) warn(format string, args ...any) {
	s.findings.warnings = append(s.findings.warnings, fmt.Sprintf(format, args...))
}
