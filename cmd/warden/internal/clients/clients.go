// Package clients puts Warden into the configuration of MCP clients, and leaves the rest of each file as it is.
package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"

	"github.com/warden/warden/broker/home"
)

// A format reads and edits one kind of file.
type format interface {
	// get returns Warden's entry, or nil if data has none.
	get(data []byte) (*Entry, error)
	// set returns data with Warden's entry set, or removed if entry is nil. Further settings of the entry stay.
	set(data []byte, entry *Entry) ([]byte, error)
	// isComplete reports whether an entry from get has all the settings that set writes.
	isComplete(entry Entry) bool
}

// Client is one MCP client. When one of its methods fails, its file is as it was.
type Client struct {
	Name string
	// Path is the file that lists its servers, which need not exist yet.
	Path string
	// marker is a path that exists if the client has been used here.
	marker string
	format format
}

// Entry returns Warden's entry, or nil if there is none.
func (c Client) Entry() (*Entry, error) {
	_, entry, err := c.read()
	return entry, err
}

// Snippet returns a file that holds only entry.
func (c Client) Snippet(entry Entry) ([]byte, error) { return c.format.set(nil, &entry) }

// Install has the client start this program on the home in homeDir. It keeps the arguments that the user added, and
// refuses to replace an entry that leads to a daemon.
func (c Client) Install(homeDir string) (changed bool, err error) {
	entry, err := NewEntry(homeDir)
	if err != nil {
		return false, err
	}
	data, current, err := c.read()
	if err != nil {
		return false, err
	}
	if current != nil && current.IsRemote() {
		return false, fmt.Errorf("%s reaches Warden over HTTP; to replace that entry, run this with --remove first",
			c.Path)
	}
	if current != nil {
		entry.ApprovalMode = current.ApprovalMode
	}
	if current != nil && slices.Contains(current.Args, "mcp") {
		entry.Args = withHome(current.Args, homeDir)
		isSame := current.Command == entry.Command && slices.Equal(current.Args, entry.Args)
		if isSame && c.format.isComplete(*current) {
			return false, nil
		}
	}
	err = c.write(data, &entry)
	return err == nil, err
}

// Uninstall takes Warden's entry out, if there is one.
func (c Client) Uninstall() (changed bool, err error) {
	data, current, err := c.read()
	if err != nil || current == nil {
		return false, err
	}
	err = c.write(data, nil)
	return err == nil, err
}

// read returns the file's content, and Warden's entry in it. A missing file counts as empty.
func (c Client) read() ([]byte, *Entry, error) {
	data, err := home.ReadLimited(c.Path, maxFileBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w, so it was left alone", err)
	}
	entry, err := c.format.get(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s cannot be parsed, so it was left alone: %w", c.Path, err)
	}
	return data, entry, nil
}

// write replaces the file with data, in which entry is set. A nil entry is removed.
func (c Client) write(data []byte, entry *Entry) error {
	edited, err := c.edit(data, entry)
	if err != nil {
		return fmt.Errorf("%s cannot be edited, so it was left alone (%w); --print shows the entry", c.Path, err)
	}
	// The file is often a link into a repository of dotfiles, and must stay a link.
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		path = c.Path
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(edited))
}

// edit parses its own result, so that a faulty edit never reaches the file.
func (c Client) edit(data []byte, entry *Entry) ([]byte, error) {
	edited, err := c.format.set(data, entry)
	if err != nil {
		return nil, err
	}
	if _, err := c.format.get(edited); err != nil {
		return nil, err
	}
	return edited, nil
}
