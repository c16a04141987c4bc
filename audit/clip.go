package audit

import (
	"fmt"
	"strings"
)

// maxLine is more than any clipped record can take, even with every byte escaped.
const maxLine = 1 << 20

// clip bounds the text that an agent chooses, so no call can bloat the log.
func (r *record) clip() {
	for _, text := range []*string{&r.Action, &r.Client, &r.Actor, &r.Env, &r.Preset, &r.Secret, &r.Method} {
		*text = clipped(*text, 128)
	}
	r.Host, r.Path, r.Detail, r.Error = clipped(r.Host, 2<<10), clipped(r.Path, 8<<10), clipped(r.Detail, 2<<10), clipped(r.Error, 512)
	r.Query, r.Headers = clippedSizes(r.Query), clippedSizes(r.Headers)
}

func clipped(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(text[:most], ""), len(text))
}

func clippedSizes(sizes []Size) []Size {
	const most = 64
	var kept []Size
	for i, size := range sizes {
		if i == most {
			return append(kept, Size{Name: fmt.Sprintf("… (%d more)", len(sizes)-most)})
		}
		kept = append(kept, Size{Name: clipped(size.Name, 64), Bytes: size.Bytes})
	}
	return kept
}
