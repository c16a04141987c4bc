package httpapi

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

func (p *Rules) loadDownloadHosts() error {
	for _, entry := range preset.TrimAll(p.DownloadHosts) {
		allowed, err := parseDownloadHost(entry)
		if err != nil {
			return preset.AtKey("download_hosts", err)
		}
		p.downloads = append(p.downloads, allowed...)
	}
	return nil
}

// parseDownloadHost returns the origins that entry stands for or, for a wildcard, a suffix that starts with ".".
func parseDownloadHost(entry string) ([]string, error) {
	host, isWildcard := strings.CutPrefix(entry, "*.")
	origins, err := ParseOrigins(host)
	if err != nil || !isWildcard {
		return origins, err
	}
	if strings.Contains(host, "/") || !strings.Contains(host, ".") {
		return nil, errors.New(`a wildcard is written "*.example.com"`)
	}
	return []string{"." + strings.TrimPrefix(origins[0], "https://")}, nil
}

// OriginOf returns the canonical origin of target, or "" if no credential may be sent there.
func OriginOf(target *url.URL) string {
	u, err := parseBase(origin(target))
	if err != nil || target.User != nil {
		return ""
	}
	return origin(u)
}

// HasOrigin reports whether canonical, which must be a result of OriginOf, is that of target.
func HasOrigin(target *url.URL, canonical string) bool {
	// Most URLs are spelt so already, and need not be parsed again.
	if target.User == nil && origin(target) == canonical {
		return true
	}
	return OriginOf(target) == canonical
}

// Downloads reports whether a redirect to target may be fetched, with no credential.
func (p *Rules) Downloads(target *url.URL) bool {
	targetOrigin := OriginOf(target)
	return slices.ContainsFunc(p.downloads, func(allowed string) bool {
		if strings.HasPrefix(allowed, ".") {
			return strings.HasPrefix(targetOrigin, "https://") && strings.HasSuffix(targetOrigin, allowed)
		}
		return targetOrigin == allowed
	})
}

// Relative returns target as an agent would have to write it, if it is under the base URL.
func (p *Rules) Relative(target *url.URL) (path string, ok bool) {
	path, ok = strings.CutPrefix(target.EscapedPath(), p.base.EscapedPath()+"/")
	// S3's clients write a bucket's own path with no slash after it.
	if p.isS3() && target.EscapedPath() == p.base.EscapedPath() {
		path = ""
		ok = true
	}
	return "/" + path + p.agentQuery(target), ok && HasOrigin(target, origin(p.base))
}

// agentQuery returns target's "?query" without the credential, which an upstream's own links can repeat.
func (p *Rules) agentQuery(target *url.URL) string {
	pairs := slices.DeleteFunc(strings.Split(target.RawQuery, "&"), func(pair string) bool {
		fields, _ := ParseFields(pair)
		return pair == "" || len(fields) > 0 && p.isCredentialField(fields[0].Name)
	})
	if len(pairs) == 0 {
		return ""
	}
	return "?" + strings.Join(pairs, "&")
}
