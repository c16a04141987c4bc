package files

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

const maxPutBytes = 10 << 20

// Tool is sftp_transfer. Its requests are of type *Request.
var Tool = kind.Tool{
	Name: "sftp_transfer",
	Description: "Get or put a file under an SSH preset's sftp_allowed_paths. A get of a folder lists it. " +
		"A put replaces the whole file with text or base64. No local file is read or written.",
	Arguments: []kind.Argument{
		kind.NewArgument("direction", "string", "get or put").Require(),
		kind.NewArgument("remote", "string", "absolute path on the server").Require(),
		kind.NewArgument("text", "string", ""),
		kind.NewArgument("base64", "string", ""),
	},
	Parse: parse,
}

func parse(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
	var direction, remote string
	var text, encoded *string
	for name, into := range map[string]any{
		"direction": &direction, "remote": &remote, "text": &text, "base64": &encoded,
	} {
		if refusal := arguments.Decode(name, into); refusal != nil {
			return &Request{}, refusal
		}
	}
	direction = strings.ToLower(strings.TrimSpace(direction))
	if direction != verbGet && direction != verbPut {
		return &Request{}, preset.InvalidRequest.Refuse("direction must be get or put")
	}
	asked := &Request{verb: direction, paths: []string{remote}}
	name, refusal := remotefs.Clean(remote)
	switch {
	case refusal != nil:
		return asked, refusal
	case direction == verbGet && (text != nil && *text != "" || encoded != nil && *encoded != ""):
		return asked, preset.InvalidRequest.Refuse("a get takes neither text nor base64")
	case direction == verbGet:
		return newGet(name), nil
	case strings.HasSuffix(remote, "/"):
		return asked, remotefs.InvalidPath.Refuse("a put needs the file's own name")
	}
	content, refusal := readContent(text, encoded)
	if refusal != nil {
		return asked, refusal
	}
	return newPut(name, content), nil
}

func readContent(text, encoded *string) (content []byte, _ *preset.Refusal) {
	switch {
	case (text == nil) == (encoded == nil):
		return nil, preset.InvalidRequest.Refuse("a put takes either text or base64; Warden reads no local file")
	case text != nil:
		content = []byte(*text)
	default:
		var err error
		if content, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(*encoded, "=\r\n ")); err != nil {
			return nil, preset.InvalidRequest.Refuse("base64 does not decode")
		}
	}
	if len(content) > maxPutBytes {
		return nil, preset.TooLarge.Refuse("the content has %d bytes; the limit is 10 MiB", len(content))
	}
	return content, nil
}

func newPut(name string, content []byte) *Request {
	act := func(ctx context.Context, run Run) (kind.Outcome, error) {
		upload, err := run.FS.NewUpload(name, false)
		if err != nil {
			return kind.Outcome{}, err
		}
		err = replace(ctx, run, upload, 0o666, func() (remotefs.Attributes, error) {
			_, err := upload.WriteAt(content, 0)
			return remotefs.Attributes{}, err
		})
		if upload.Old == nil {
			return kind.Outcome{Head: fmt.Sprintf("created, %d bytes", len(content))}, err
		}
		return kind.Outcome{Head: fmt.Sprintf("replaced, %d bytes", len(content))}, err
	}
	return &Request{verb: verbPut, paths: []string{name}, content: content, act: act}
}

func newGet(name string) *Request {
	act := func(ctx context.Context, run Run) (outcome kind.Outcome, err error) {
		place, err := run.FS.Resolve(name, remotefs.FollowLast)
		switch {
		case err != nil:
		case place.Path != name:
			// The answer was for this path only, so the real one goes through the pipeline by itself.
			elsewhere := &remotefs.Elsewhere{Asked: name, Real: place.Path}
			outcome.Head = elsewhere.Error() + "; ask for that path"
			outcome.Failed = true
			outcome.Next = &kind.Step{Request: newGet(place.Path)}
		case place.Info != nil && place.Info.IsDir():
			outcome, err = listFolder(ctx, run, name)
		default:
			outcome, err = holdFile(ctx, run, name)
		}
		outcome.Recall = map[string]string{"direction": verbGet, "remote": name}
		return outcome, err
	}
	return &Request{verb: verbGet, paths: []string{name}, act: act}
}

func holdFile(ctx context.Context, run Run, name string) (kind.Outcome, error) {
	file, err := run.FS.Open(name)
	if err != nil {
		return kind.Outcome{}, err
	}
	defer file.Close()
	if file.Size > run.Limit {
		return kind.Outcome{}, preset.TooLarge.Refuse("the file has %d bytes, and max_download_bytes is %d",
			int(file.Size), int(run.Limit))
	}
	content, err := run.Session.Hold(ctx, file.From(0), -1, run.Limit)
	if err != nil {
		return kind.Outcome{}, err
	}
	outcome := kind.Outcome{Head: fmt.Sprintf("%q, %d bytes", name, len(content)), Body: content}
	isText := utf8.Valid(content) && !bytes.Contains(content, []byte{0})
	if isText {
		outcome.Body, outcome.Redactions = run.Session.Scrubber().Bytes(content)
	} else {
		outcome.Redactions = run.Session.Scrubber().Overwrite(content) // Offsets in the file stay true.
		outcome.Head += ", as base64"
		outcome.Shape = func(clean []byte) kind.View {
			return kind.View{Body: base64.StdEncoding.AppendEncode(nil, clean)}
		}
	}
	if outcome.Redactions > 0 {
		outcome.Head += "\nA secret in it is masked, so to put this content back would damage the file."
	}
	return outcome, nil
}

func listFolder(ctx context.Context, run Run, name string) (kind.Outcome, error) {
	entries, err := run.FS.List(ctx, name)
	outcome := kind.Outcome{Head: fmt.Sprintf("%q, a folder with %d allowed entries", name, len(entries))}
	for _, entry := range entries {
		clean, count := run.Session.Scrubber().String(entry.Name())
		outcome.Redactions += count
		outcome.Body = fmt.Appendf(outcome.Body, "%s %d %s %q\n",
			entry.Mode()&(fs.ModeType|fs.ModePerm), entry.Size(), entry.ModTime().UTC().Format(time.RFC3339), clean)
	}
	return outcome, err
}
