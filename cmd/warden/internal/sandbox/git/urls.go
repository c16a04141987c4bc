package git

import (
	"os"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
)

func (h *History) urlPath(config string, key gitconfig.Key) string {
	return filepath.Join(h.folder, "urls", fileName(config+"\x00"+string(key)))
}

// rememberedURL returns the URL that a run has once set or removed under key. One that cannot be read is empty.
func (h *History) rememberedURL(config string, key gitconfig.Key) (string, bool) {
	data, err := os.ReadFile(h.urlPath(config, key))
	return string(data), !os.IsNotExist(err)
}

func (h *History) rememberURLs(config string, urls []gitconfig.Entry) error {
	for _, url := range urls {
		path := h.urlPath(config, url.Key)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(url.Value), 0o600); err != nil {
			return err
		}
	}
	return nil
}
