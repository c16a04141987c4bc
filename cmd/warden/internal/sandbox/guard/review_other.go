//go:build !linux

package guard

import "github.com/warden/warden/cmd/warden/internal/sandbox"

// Pending returns nothing, since only a sandbox keeps changes, and this system has none.
func Pending(sandbox.Project) ([]Proposal, error) { return nil, nil }

// Accept fails, since there can be no proposal.
func (Proposal) Accept() error { return sandbox.ErrUnavailable }
