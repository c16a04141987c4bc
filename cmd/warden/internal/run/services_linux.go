package run

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/network"
)

// planServices lets each kind that speaks its own protocol to programs take its place in the sandbox.
func (s *sandboxed) planServices() error {
	for _, k := range s.broker.Kinds() {
		if k.Furnish != nil {
			k.Furnish(plannedFiles{s.view.Plan})
		}
	}
	for _, presets := range s.presetsByKind() {
		k := presets[0].Kind
		service, err := k.Serve(kind.Run{
			Door: s.broker.DoorFor(s.Client, k), Presets: presets, Tell: s.hints.tell, HTTPSRemote: s.httpsRemote,
			Certificate: s.proxy.Certificate(),
		})
		if err != nil {
			return fmt.Errorf("serving the %s presets: %w", k.Type, err)
		}
		for _, place := range service.Places {
			s.proxy.EndHere(place.Address, service.Serve)
		}
		s.places = append(s.places, service.Places...)
		if service.Furnish != nil {
			service.Furnish(plannedFiles{s.view.Plan})
		}
		for _, name := range s.Pass {
			delete(service.Variables, name)
		}
		s.env = withVariables(s.env, service.Variables)
	}
	return nil
}

// presetsByKind groups the presets that their kinds serve, and keeps their order.
func (s *sandboxed) presetsByKind() [][]*kind.Preset {
	var groups [][]*kind.Preset
	for _, p := range s.servedByKind {
		i := slices.IndexFunc(groups, func(group []*kind.Preset) bool { return group[0].Kind == p.Kind })
		if i < 0 {
			groups = append(groups, []*kind.Preset{p})
		} else {
			groups[i] = append(groups[i], p)
		}
	}
	return groups
}

// placesWithoutTrap returns the addresses that a program can reach only through the trap, or an HTTP proxy.
func (s *sandboxed) placesWithoutTrap() []string {
	var addresses []string
	for _, place := range s.places {
		host, _, _ := net.SplitHostPort(place.Address)
		if !(network.Target{Host: host}).IsLoopback() && !slices.Contains(addresses, place.Address) {
			addresses = append(addresses, place.Address)
		}
	}
	return addresses
}

// plannedFiles implements kind.Files.
type plannedFiles struct{ plan *sandbox.Plan }

// resolve returns the host's file that path leads to, if the command sees it and no run could have written it.
func (f plannedFiles) resolve(path string) (resolved string, isShown bool) {
	resolved, err := f.plan.Resolve(path, nil)
	return resolved, err == nil && f.plan.Shows(resolved) && !f.plan.MayBePlanted(resolved)
}

func (f plannedFiles) Read(path string) ([]byte, bool) {
	resolved, isShown := f.resolve(path)
	if !isShown {
		return nil, false
	}
	content, err := os.ReadFile(resolved)
	return content, err == nil
}

func (f plannedFiles) Replace(path string, content []byte, why string) {
	if resolved, isShown := f.resolve(path); isShown {
		f.plan.Add(sandbox.Entry{Path: resolved, Access: sandbox.Generated, Content: content, Why: why})
		return
	}
	_, err := os.Lstat(path)
	dir, isShown := f.resolve(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) && isShown && f.makeRoomIn(dir) == nil {
		path = filepath.Join(dir, filepath.Base(path))
		f.plan.Add(sandbox.Entry{Path: path, Access: sandbox.Generated, Content: content, Why: why})
	}
}

// makeRoomIn shows a read-only folder's files one by one in a folder of the run's own, which can take a further file.
func (f plannedFiles) makeRoomIn(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if !f.plan.Shows(path) {
			continue
		}
		if target, err := os.Readlink(path); err == nil {
			f.plan.Add(sandbox.Entry{Path: path, Access: sandbox.Link, Target: target})
		} else {
			f.plan.Add(sandbox.Entry{Path: path, Access: sandbox.Read})
		}
	}
	f.plan.Add(sandbox.Entry{Path: dir})
	return nil
}

func (f plannedFiles) Add(name string, content []byte, why string) string {
	path := filepath.Join(sandbox.Dir, name)
	f.plan.Add(sandbox.Entry{Path: path, Access: sandbox.Generated, Content: content, Why: why})
	return path
}
