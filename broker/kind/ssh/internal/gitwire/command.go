// Package gitwire is git's protocol as it runs over SSH: the commands that git sends, and a server's packets.
package gitwire

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/warden/warden/preset"
)

// The services that git and git-lfs start on a server.
const (
	UploadPack      = "git-upload-pack"
	UploadArchive   = "git-upload-archive"
	ReceivePack     = "git-receive-pack"
	LFSAuthenticate = "git-lfs-authenticate"
	LFSTransfer     = "git-lfs-transfer"
)

const maxPathBytes = 1024

// Command is a service, and the repository that it is for.
type Command struct{ Service, Path string }

// startsService also matches a program's full path, which a remote's "uploadpack" may name, and "git upload-pack".
var startsService = preset.LazyRegexp(
	`^\s*(?:[\w./-]*/)?git(?:-| +)(upload-pack|upload-archive|receive-pack|lfs-authenticate|lfs-transfer)(?:\s+|$)`)

// IsCommand reports whether text starts one of the services, whatever follows.
func IsCommand(text string) bool { return startsService().MatchString(text) }

// ParseCommand reads a command for which IsCommand holds. Its errors quote nothing of text.
func ParseCommand(text string) (Command, error) {
	match := startsService().FindStringSubmatch(text)
	if match == nil {
		return Command{}, errors.New("it is no command of git's")
	}
	c := Command{Service: "git-" + match[1]}
	word := strings.TrimSpace(text[len(match[0]):])
	if c.IsLFS() {
		word = strings.TrimSuffix(strings.TrimSuffix(word, " upload"), " download")
	}
	path, isQuoted := unquote(word)
	if !isQuoted && !c.IsLFS() && strings.Contains(path, " ") {
		return c, errors.New("it must have a repository's path, and nothing else")
	}
	if err := checkPath(path); err != nil {
		return c, err
	}
	c.Path = path
	return c, nil
}

// IsLFS reports whether the command is one of git-lfs's.
func (c Command) IsLFS() bool { return c.Service == LFSAuthenticate || c.Service == LFSTransfer }

// String returns the command as git spells it. No shell reads more than one word into a path that was parsed.
func (c Command) String() string { return c.Service + " '" + c.Path + "'" }

// unquote takes off git's single quotes, or the double ones of some other clients.
func unquote(word string) (text string, isQuoted bool) {
	if len(word) >= 2 && word[0] == word[len(word)-1] && (word[0] == '\'' || word[0] == '"') {
		return word[1 : len(word)-1], true
	}
	return word, false
}

func checkPath(path string) error {
	// Azure DevOps spells a space so. Any other escape could hide a slash or a dot.
	plain := strings.ReplaceAll(path, "%20", " ")
	switch {
	case plain == "" || len(path) > maxPathBytes:
		return errors.New("the repository's path is empty, or over 1 KiB")
	case strings.ContainsFunc(plain, isOutsidePath):
		return errors.New("the repository's path may have only letters, digits, any of /._-~+@,=: and spaces")
	case strings.HasPrefix(strings.TrimLeft(plain, "/ "), "-"):
		return errors.New("the repository's path could be taken for an option")
	case slices.ContainsFunc(strings.Split(plain, "/"), leadsUp):
		return errors.New(`the repository's path has ".." in it; give the remote its full path`)
	default:
		return nil
	}
}

func isOutsidePath(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(" /._-~+@,=:", r)
}

// leadsUp allows for servers that trim a name's spaces, or its ".git".
func leadsUp(segment string) bool {
	return strings.Contains(segment, "..") && strings.Trim(strings.TrimSuffix(segment, ".git"), ". ") == ""
}

var protocolValue = preset.LazyRegexp(`^version=[012]$`)

// IsProtocol reports whether value is one that git gives to GIT_PROTOCOL.
func IsProtocol(value string) bool { return protocolValue().MatchString(value) }
