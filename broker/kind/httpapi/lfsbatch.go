package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/httpapi/internal/lfs"
	"github.com/warden/warden/broker/kind/httpapi/internal/relay"
	"github.com/warden/warden/preset"
)

// An lfsBatch is a batch that the check has read.
type lfsBatch struct {
	*lfs.Batch
	// windowScope is that of the push which an upload is for. It is empty if no window may cover the upload.
	windowScope string
}

func (g *Grant) checkBatch() *preset.Refusal {
	// Rails would take the operation from a query too.
	if !strings.HasSuffix(g.path, batchPath) || g.url.RawQuery != "" {
		return preset.InvalidRequest.Refuse("an LFS batch goes to exactly " + batchPath + ", with no query")
	}
	// `warden preset test` tries a batch with no body.
	if len(g.body) == 0 && !g.request.streamed() {
		g.git.batch = &lfsBatch{Batch: &lfs.Batch{}}
		return nil
	}
	mediaType, _, _ := parseContentType(g.headers)
	batch, refusal := lfs.ReadBatch(mediaType, g.body)
	if refusal != nil {
		return refusal
	}
	g.git.batch = &lfsBatch{Batch: batch}
	if batch.Operation == lfs.Upload {
		return g.checkUploadBatch()
	}
	return nil
}

// checkUploadBatch holds an upload to the rule for a push to the same repository, of which it is a part.
func (g *Grant) checkUploadBatch() *preset.Refusal {
	push := g.pushTo(strings.TrimSuffix(g.path, batchPath))
	if push == nil && g.read {
		return MethodNotAllowed.Refuse("preset %s allows no push to this repository, and so no LFS upload",
			preset.Loggable(g.rules.name))
	}
	if push != nil {
		g.approval = preset.Stricter(g.approval, push.approval)
	}
	g.countAsWrite()
	// A client gains nothing by a false ref, since it could push the same content to the one that it names.
	ref := g.git.batch.Ref.Name
	if !gitpush.IsRef(ref) {
		return nil
	}
	if push != nil && !push.barsWindows() && !g.barsWindows() {
		g.git.batch.windowScope = gitpush.Scope(g.repository(batchPath), ref)
	}
	return g.rules.git.pushRefs.Check(g.rules.name, ref)
}

func (g *Grant) describeBatch(action kind.Action) kind.Action {
	batch := g.git.batch
	if batch.Operation == lfs.Upload {
		action.Scope = batch.windowScope
		action.PlainScope = ""
	}
	return batch.Describe(action, g.repository(batchPath))
}

// replaceBatchReply takes the credentials out of a batch's reply, and puts tickets in their place.
func (g *Grant) replaceBatchReply(ctx context.Context, session kind.Session, response *http.Response) error {
	if g.git.batch == nil || response.StatusCode >= http.StatusMultipleChoices {
		return nil
	}
	if relay.IsEncoded(response.Header) {
		return lfs.ErrUnreadableReply
	}
	raw, err := session.Hold(ctx, response.Body, response.ContentLength, g.rules.downloadLimit())
	if err != nil {
		return err
	}
	// Some servers repeat the preset's own credential, which no ticket may carry to another host.
	clean, _ := session.Scrubber().Bytes(raw)
	lease := keptBy(session.Lease()).id
	body, err := g.git.batch.ReplaceLinks(clean, func(transfer lfs.Transfer) (lfs.Link, error) {
		return g.linkFor(transfer, lease)
	})
	if err != nil {
		return err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.ContentLength = int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	response.Uncompressed = true // This has the digests of the upstream's own bytes dropped.
	return nil
}

// linkFor returns what the client gets for a transfer: a ticket if Warden may go to its address, and else the server's
// own link. It fails if that cannot be shown either.
func (g *Grant) linkFor(transfer lfs.Transfer, lease string) (lfs.Link, error) {
	address, err := url.Parse(transfer.Link.Href)
	if err != nil {
		return lfs.Link{}, errors.New("the server's link is no URL")
	}
	path, isUnderBase := g.rules.Relative(address)
	if !isUnderBase && !g.rules.Downloads(address) {
		return transfer.Link, checkShowable(transfer.Link, address)
	}
	if isUnderBase {
		if err := g.rules.checkTransferPath(transfer.Method(), path); err != nil {
			return lfs.Link{}, err
		}
	}
	objectPath := func(batch string) string { return strings.TrimSuffix(batch, "batch") + transfer.OID }
	href := url.URL{Scheme: g.url.Scheme, Host: g.url.Host, Path: objectPath(g.url.Path)}
	ticket := lfs.Ticket{Transfer: transfer, Path: objectPath(g.path), Lease: lease}
	return g.rules.git.sealer().Seal(ticket, href.String())
}

var plainTransferHeaders = []string{"accept", "content-type", "content-length", "transfer-encoding", "x-ms-blob-type"}

// checkShowable lets a client go by itself to a host that the preset does not know, as it would after a redirect. A
// signed address is for the one object, but a header's token may be for any.
func checkShowable(link lfs.Link, address *url.URL) error {
	hasToken := address.User != nil
	for name := range link.Header {
		hasToken = hasToken || !slices.Contains(plainTransferHeaders, cleanHeader(name))
	}
	if hasToken {
		return fmt.Errorf("%s: the server sends this object to %s with a credential, "+
			"and that host is not among the preset's download_hosts", PathNotAllowed, origin(address))
	}
	return nil
}

func (p *Rules) checkTransferPath(method, pathAndQuery string) error {
	rawPath, _, _ := strings.Cut(pathAndQuery, "?")
	path, err := decodePath(rawPath)
	if err != nil {
		return InvalidPath.Refuse("the path of the server's link %v", err)
	}
	if p.mayDeny(method, path) {
		return PathNotAllowed.Refuse("preset %s denies the path at which the server keeps this object",
			preset.Loggable(p.name))
	}
	return nil
}
