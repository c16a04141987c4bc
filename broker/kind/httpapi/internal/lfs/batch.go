// Package lfs reads the batches of Git LFS, and keeps the credentials in their replies from the client. It does no I/O,
// and knows nothing of presets' rules.
//
// A client first asks, in a batch, where objects may be downloaded or uploaded. The reply gives each object an address
// and headers, which are credentials: GitLab's token opens the LFS objects of all the user's projects. So the client
// gets a ticket, in which the real ones are sealed. The ticket also shows that its batch was approved.
package lfs

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Download and Upload are the operations of a batch. With Verify, they are the actions of a transfer.
const (
	Download = "download"
	Upload   = "upload"
	Verify   = "verify"
)

// Batch is a client's request for transfers. Its approval covers them.
type Batch struct {
	Operation string `json:"operation"`
	Objects   []struct {
		OID  string `json:"oid"`
		Size int64  `json:"size"`
	} `json:"objects"`
	// Ref is only the client's word for where it will push.
	Ref struct {
		Name string `json:"name"`
	} `json:"ref"`
	Transfers []string `json:"transfers"`
	HashAlgo  string   `json:"hash_algo"`
}

// maxObjectBytes is far past any server's limit, and keeps a batch's sum from overflowing.
const maxObjectBytes = 1 << 45

var objectID = preset.LazyRegexp(`^[0-9a-f]{64}$`)

// ReadBatch refuses a body in which a server could find another operation.
func ReadBatch(mediaType string, body []byte) (*Batch, *preset.Refusal) {
	batch := &Batch{}
	isJSON := mediaType == "application/vnd.git-lfs+json" || mediaType == "application/json"
	if !isJSON || json.Unmarshal(body, batch, json.RejectUnknownMembers(true)) != nil {
		return nil, preset.InvalidRequest.Refuse("an LFS batch must be JSON with only the members that LFS defines")
	}
	if batch.Operation != Download && batch.Operation != Upload {
		return nil, preset.InvalidRequest.Refuse("an LFS batch's operation is download or upload")
	}
	for _, object := range batch.Objects {
		if !objectID().MatchString(object.OID) || object.Size < 0 || object.Size > maxObjectBytes {
			return nil, preset.InvalidRequest.Refuse("an LFS object needs a SHA-256 in lower case, and a size")
		}
	}
	return batch, nil
}

// Describe puts what the batch asks of repository into the words of action.
func (b *Batch) Describe(action kind.Action, repository string) kind.Action {
	var size int64
	for _, object := range b.Objects {
		size += object.Size
	}
	objects := fmt.Sprintf("%d LFS objects (%d bytes)", len(b.Objects), size)
	if len(b.Objects) == 1 {
		objects = fmt.Sprintf("1 LFS object (%d bytes)", size)
	}
	switch b.Operation {
	case Download:
		action.Note = "download " + objects
		action.Sentence = "Download " + objects + " from " + kind.Mention(repository)
	case Upload:
		action.Note = "upload " + objects
		action.Sentence = "Upload " + objects + " to " + kind.Mention(repository)
		action.Effect = "Their content is not shown. This changes no ref."
		if b.Ref.Name != "" {
			action.Sentence += ", for a push to " + kind.Mention(b.Ref.Name)
		}
	}
	return action
}
