// Package files has the requests that touch a server's files: an agent's, from sftp_transfer, and a program's, from
// the SFTP server under `warden run`. Both take the same check.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

// The verbs, as the log has them.
const (
	verbStat    = "stat"
	verbGet     = "get"
	verbList    = "list"
	verbPut     = "put"
	verbMkdir   = "mkdir"
	verbSetstat = "setstat"
	verbRemove  = "remove"
	verbRmdir   = "rmdir"
	verbRename  = "rename"
)

// Rules is the part of a preset that bears on files.
type Rules struct {
	Name, Target string
	Approval     preset.Approval
	Allowed      remotefs.Allowed
	// Patterns are the sources of Allowed.
	Patterns []string
}

// Run is what an admitted request works with.
type Run struct {
	FS      *remotefs.FS
	Session kind.Session
	// Limit is the most that is held for an agent.
	Limit int64
	// Moved puts off the end of a stream in which nothing moves.
	Moved func()
	// OnAbort has cleanUp called if the run is cut off, even by a lock. Until keep is called, a write that the last
	// look refuses may still go out before cleanUp's, so all writes must be ones that cleanUp undoes.
	OnAbort func(cleanUp func()) (keep func())
}

// Request is one read or change of a file.
type Request struct {
	verb string
	// paths has one path, or a rename's two. It is empty for the look at the account's own folder.
	paths []string
	// content is what an agent puts. A program's is not known beforehand.
	content     []byte
	fromProgram bool
	// change says what a setstat sets.
	change string
	act    func(context.Context, Run) (kind.Outcome, error)
}

// Describe implements kind.Request.
func (r *Request) Describe() kind.Action {
	return kind.Action{Verb: r.verb, Object: strings.Join(r.paths, " to ")}
}

// Check admits the request by the text of its paths. Where they really lead is judged when it runs.
func (r *Request) Check(rules Rules) (kind.Action, *preset.Refusal) {
	if len(rules.Allowed) == 0 {
		return kind.Action{}, remotefs.PathNotAllowed.Refuse("preset %s has no sftp_allowed_paths, so it moves no file",
			preset.Loggable(rules.Name))
	}
	var patterns []string
	for _, name := range r.paths {
		if _, refusal := remotefs.Clean(name); refusal != nil {
			return kind.Action{}, refusal
		}
		pattern, found := r.matcher(rules.Allowed)(name)
		if !found {
			return kind.Action{}, remotefs.PathNotAllowed.Refuse("preset %s does not allow %s; it allows %s",
				preset.Loggable(rules.Name), kind.Mention(name), preset.Brief(rules.Patterns))
		}
		patterns = append(patterns, pattern)
	}
	action := r.Describe()
	action.Target = rules.Target
	action.Exact = fmt.Sprintf("%q %s", r.paths, r.change)
	action.Body = r.content
	action.Approval = rules.Approval
	action.Rule = "sftp_allowed_paths entry " + strings.Join(patterns, " and ")
	action.Read = slices.Contains([]string{verbStat, verbGet, verbList}, r.verb)
	action.Streams = r.fromProgram && (r.verb == verbGet || r.verb == verbPut)
	if r.verb != verbStat {
		r.explain(&action, patterns)
	} else if !rules.Approval.Denies() {
		// A program looks at a path several times for each copy, and learns no content by it.
		action.Approval = preset.Auto
	}
	return action, nil
}

func (r *Request) matcher(allowed remotefs.Allowed) func(string) (string, bool) {
	switch r.verb {
	case verbStat, verbGet, verbList:
		return allowed.Way
	case verbPut, verbRemove:
		return allowed.File
	default:
		return allowed.Folder
	}
}

// explain words the question, and says what a window that is opened on it covers.
func (r *Request) explain(action *kind.Action, patterns []string) {
	name := kind.Mention(r.paths[0])
	matching := "paths that match " + patterns[0]
	// One window must cover all that a recursive copy does.
	uploads := "uploads of any content, new folders, and changes of mode and time, at " + matching
	switch r.verb {
	case verbGet, verbList:
		action.Sentence = "Read " + name
		action.Scope = "reads of any file or folder in sftp_allowed_paths"
	case verbPut:
		action.Sentence = "Create or replace the file " + name
		action.Scope = "puts of any content to " + r.paths[0]
		if r.fromProgram {
			action.Effect = "The content is not shown: it follows the answer. The program may set its mode and times."
			action.Scope = uploads
			action.NeedsCaller = true
		}
	case verbMkdir:
		action.Sentence = "Make the folder " + name
		action.Scope = uploads
	case verbSetstat:
		action.Sentence = "Change " + name
		action.Effect = "It sets " + r.change + "."
		action.Note = r.change
		action.Scope = uploads
	case verbRemove, verbRmdir:
		action.Sentence = "Remove " + name
		action.Scope = "removals of " + matching
	case verbRename:
		action.Sentence = "Rename " + name + " to " + kind.Mention(r.paths[1])
		action.Effect = "A file at the new path may be replaced. A folder moves with all that is in it."
		action.Scope = "renames from " + matching + " to paths that match " + patterns[1]
	}
}

// Run carries out a request that Check has admitted. The Next of its outcome, if any, holds a *Request.
func (r *Request) Run(ctx context.Context, run Run) (kind.Outcome, error) {
	outcome, err := r.act(ctx, run)
	if cause := context.Cause(ctx); err != nil && cause != nil {
		return outcome, cause
	}
	if elsewhere, isElsewhere := errors.AsType[*remotefs.Elsewhere](err); isElsewhere {
		return outcome, remotefs.InvalidPath.Refuse("%v; ask for that path", elsewhere)
	}
	if answer, isAnswer := serversAnswer(err); isAnswer {
		outcome.Status = int(answer.code)
		outcome.Failed = true
		outcome.Head = answer.text
		return outcome, nil
	}
	return outcome, err
}

// An answer is a server's own ordinary no, with its number in the protocol.
type answer struct {
	code uint32
	text string
}

func serversAnswer(err error) (_ answer, found bool) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return answer{uint32(sftp.ErrSSHFxNoSuchFile), "the server has no such file or folder"}, true
	case errors.Is(err, fs.ErrPermission):
		return answer{uint32(sftp.ErrSSHFxPermissionDenied), "the server denies the account this"}, true
	}
	return answer{}, false
}
