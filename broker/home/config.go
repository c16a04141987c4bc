package home

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset/tomlfile"
)

const (
	newConfig = "# Warden's settings. After editing this file, run `warden confirm`.\nversion = 1\n"
	// caCopy is the confirmed copy of ca_file.
	caCopy = "ca.pem"
)

// settingsFile is config.toml's content, parsed, with the certificates that it names. It may not be confirmed.
type settingsFile struct {
	Settings
	text *tomlfile.File
	ca   []byte
}

func (f folder) openConfig() (*tomlfile.File, error) {
	data, err := readSmall(f.path(ConfigFile))
	if errors.Is(err, fs.ErrNotExist) {
		return tomlfile.Open(ConfigFile, []byte(newConfig))
	}
	if err != nil {
		return nil, err
	}
	return tomlfile.Open(ConfigFile, data)
}

func (f folder) readSettings() (*settingsFile, error) {
	text, err := f.openConfig()
	if err != nil {
		return nil, err
	}
	return parseSettings(text)
}

func parseSettings(text *tomlfile.File) (*settingsFile, error) {
	s := &settingsFile{text: text}
	if err := text.Decode(&s.Settings); err != nil {
		return nil, err
	}
	if err := s.clean(); err != nil {
		return nil, text.Locate(err)
	}
	if err := s.loadCA(); err != nil {
		return nil, text.Locate(err)
	}
	return s, nil
}

func (s *settingsFile) loadCA() error {
	if s.CAFile == "" {
		return nil
	}
	if !filepath.IsAbs(s.CAFile) {
		return tomlfile.Errorf("ca_file", "must be an absolute path")
	}
	pem, err := readSmall(s.CAFile)
	if err != nil {
		return tomlfile.Errorf("ca_file", "%w", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return tomlfile.Errorf("ca_file", "%s holds no PEM certificate", s.CAFile)
	}
	s.ca = pem
	s.CADigest = digest(pem)
	return nil
}

// Certificates returns ca_file's content as it was confirmed, or nil if there is none.
func (p *Policy) Certificates() ([]byte, error) {
	settings := p.Settings()
	if settings.CADigest == "" {
		return nil, nil
	}
	for _, path := range []string{p.home.Path(confirmedDir, caCopy), settings.CAFile} {
		if pem, err := readSmall(path); err == nil && digest(pem) == settings.CADigest {
			return pem, nil
		}
	}
	return nil, fmt.Errorf("ca_file %w", ErrUnconfirmed)
}

// CheckSettings says whether config.toml is what is in force.
func (p *Policy) CheckSettings() error {
	file, err := p.home.folder.readSettings()
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(file.Settings, p.Settings()) {
		return fmt.Errorf("%s %w", ConfigFile, ErrUnconfirmed)
	}
	return nil
}

// MayBoundEnvs reports whether config.toml sets mcp.allowed_envs. Nothing vouches for that file, so the answer must
// guard nothing. It lets a server start without the store, which is slow and may wait at a prompt.
func (h *Home) MayBoundEnvs() bool {
	data, _ := readSmall(h.Path(ConfigFile))
	return bytes.Contains(bytes.ToLower(data), []byte("allowed_envs"))
}

// SetConfig changes one setting, or removes it if value is nil.
// It refuses if any other differs from what was confirmed, which it would otherwise confirm unseen.
func (h *Home) SetConfig(key string, value any) ([]Effect, error) {
	// The value is not logged, since a proxy's URL can hold a password.
	intent := audit.Intent{Action: "config.set", Detail: key}
	return h.editConfig(intent, func(_ Settings, text *tomlfile.File) error { return text.Set(key, value) })
}

// A configEdit changes the text of config.toml. It is given the settings that are in force.
type configEdit func(confirmed Settings, text *tomlfile.File) error

// editConfig changes config.toml, and confirms it if that edit is all that has changed. The same edit to the confirmed
// settings shows what the file should then say.
func (h *Home) editConfig(intent audit.Intent, edit configEdit) ([]Effect, error) {
	return h.change(intent, func(t *tx) error {
		confirmed := t.Settings()
		text, err := h.folder.openConfig()
		if err != nil {
			return err
		}
		file, err := edit.apply(confirmed, text)
		if err != nil {
			return err
		}
		expected, err := confirmed.after(edit)
		if err != nil {
			return err
		}
		// Parsing has read the certificates again, and they may have been edited.
		if intent.Detail != "ca_file" {
			expected.CADigest = confirmed.CADigest
		}
		if !reflect.DeepEqual(file.Settings, expected) {
			return fmt.Errorf("%s, or the ca_file that it names, %w", ConfigFile, ErrUnconfirmed)
		}
		t.files[ConfigFile] = file.text.Bytes()
		t.confirmSettings(file)
		return nil
	})
}

// after returns s with one edit made, and nothing else.
func (s Settings) after(edit configEdit) (Settings, error) {
	encoded, err := tomlfile.Encode(s)
	if err != nil {
		return Settings{}, err
	}
	text, err := tomlfile.Open(ConfigFile, []byte(encoded))
	if err != nil {
		return Settings{}, err
	}
	changed, err := edit.apply(s, text)
	if err != nil {
		return Settings{}, err
	}
	return changed.Settings, nil
}

func (edit configEdit) apply(confirmed Settings, text *tomlfile.File) (*settingsFile, error) {
	if err := edit(confirmed, text); err != nil {
		return nil, err
	}
	return parseSettings(text)
}

func (t *tx) confirmSettings(file *settingsFile) {
	t.manifest.Settings = file.Settings
	t.files[filepath.Join(confirmedDir, caCopy)] = file.ca
}
