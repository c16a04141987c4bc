package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// ErrUnknownPreset means that a preset has no file.
var ErrUnknownPreset = errors.New("there is no preset")

// UnknownPreset returns an ErrUnknownPreset. It does not repeat a name that may be a token.
func UnknownPreset(name string) error {
	if preset.CheckName(name) != nil {
		return fmt.Errorf("%w of that name", ErrUnknownPreset)
	}
	return fmt.Errorf("%w called %q", ErrUnknownPreset, name)
}

// BadPresetError means that a preset's file does not load.
type BadPresetError struct {
	Name string
	error
}

// presetFile is a file's content, parsed. It may not be confirmed.
type presetFile struct {
	*kind.Preset
	data   []byte
	digest string
	// info is the status that the file at path had just before it was read.
	path string
	info os.FileInfo
}

// presetFiles reads a home's presets, and parses each again only when its file has changed.
type presetFiles struct {
	folder folder
	kinds  kind.Set
	// parsed maps a name to its *presetFile.
	parsed sync.Map
}

func presetPath(name string) string { return filepath.Join(presetsDir, name+".toml") }

func confirmedPath(name string) string { return filepath.Join(confirmedDir, presetPath(name)) }

// PresetPath returns where the preset called name is kept.
func (h *Home) PresetPath(name string) string { return h.Path(presetPath(name)) }

// PresetNames lists the presets' files, confirmed or not.
func (h *Home) PresetNames() ([]string, error) {
	entries, err := os.ReadDir(h.Path(presetsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name, isTOML := strings.CutSuffix(entry.Name(), ".toml")
		if isTOML && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (p *presetFiles) parse(name string, data []byte) (*presetFile, error) {
	parsed, err := p.kinds.Parse(name, data)
	if err != nil {
		return nil, BadPresetError{Name: name, error: err}
	}
	sum, err := parsed.Digest()
	if err != nil {
		return nil, err
	}
	return &presetFile{Preset: parsed, data: data, digest: sum}, nil
}

func (p *presetFiles) read(name string) (*presetFile, error) {
	cached, _ := p.parsed.Load(name)
	if file, ok := cached.(*presetFile); ok && unchanged(file.info, statOrNil(file.path)) {
		return file, nil
	}
	// The name may be an agent's, and must not lead out of the folder.
	if preset.CheckName(name) != nil {
		return nil, UnknownPreset(name)
	}
	path := p.folder.path(presetPath(name))
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		p.forget(name)
		return nil, UnknownPreset(name)
	}
	data, err := readSmall(path)
	if err != nil {
		return nil, BadPresetError{Name: name, error: err}
	}
	file, err := p.parse(name, data)
	if err != nil {
		return nil, err
	}
	file.path = path
	file.info = info
	p.parsed.Store(name, file)
	return file, nil
}

// forget makes the next read parse the file again.
func (p *presetFiles) forget(name string) { p.parsed.Delete(name) }
