package clients

import (
	"bytes"
	"cmp"

	"github.com/warden/warden/preset/tomlfile"
)

// tomlFormat is Codex's config.toml.
type tomlFormat struct{}

func (tomlFormat) get(data []byte) (*Entry, error) {
	var config struct {
		Servers struct {
			Warden *Entry `toml:"warden"`
		} `toml:"mcp_servers"`
	}
	file, err := tomlfile.Open("config.toml", data)
	if err != nil {
		return nil, err
	}
	err = file.DecodeKnown(&config)
	return config.Servers.Warden, err
}

func (tomlFormat) set(data []byte, entry *Entry) ([]byte, error) {
	const table = "mcp_servers." + entryName
	file, err := tomlfile.Open("config.toml", data)
	if err != nil {
		return nil, err
	}
	if entry == nil {
		err = file.RemoveTable(table)
	} else {
		err = cmp.Or(file.Set(table+".command", entry.Command), file.Set(table+".args", entry.Args))
	}
	if len(data) == 0 {
		return bytes.TrimLeft(file.Bytes(), "\n"), err
	}
	return file.Bytes(), err
}
