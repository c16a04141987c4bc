package clients

import (
	"bytes"
	"cmp"

	"github.com/warden/warden/preset/tomlfile"
)

// tomlFormat is Codex's config.toml.
type tomlFormat struct{}

const tomlTable = "mcp_servers." + entryName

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

func (tomlFormat) isComplete(entry Entry) bool { return entry.ApprovalMode != "" }

func (tomlFormat) set(data []byte, entry *Entry) ([]byte, error) {
	file, err := tomlfile.Open("config.toml", data)
	if err != nil {
		return nil, err
	}
	if entry == nil {
		err = file.RemoveTable(tomlTable)
	} else {
		err = putTOMLEntry(file, *entry)
	}
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		// A new table comes after a blank line, which a new file does not need.
		return bytes.TrimLeft(file.Bytes(), "\n"), nil
	}
	return file.Bytes(), nil
}

// putTOMLEntry has Codex leave the asking to Warden, unless the user has chosen otherwise. `codex exec` cancels each
// call that it would ask about.
func putTOMLEntry(file *tomlfile.File, entry Entry) error {
	if err := file.Set(tomlTable+".command", entry.Command); err != nil {
		return err
	}
	if err := file.Set(tomlTable+".args", entry.Args); err != nil {
		return err
	}
	return file.Set(tomlTable+".default_tools_approval_mode", cmp.Or(entry.ApprovalMode, "approve"))
}
