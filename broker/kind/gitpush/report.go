package gitpush

import (
	"slices"
	"strings"
	"unicode"

	"github.com/warden/warden/preset"
)

// Report returns a server's answer that rejects every ref, which git prints beside each. It is nil if the client has
// asked for no report. A client listens only once it has sent its pack.
func (p *Push) Report(refusal *preset.Refusal) []byte {
	if !p.has("report-status") && !p.has("report-status-v2") {
		return nil
	}
	reason := oneLine("warden: " + refusal.Error())
	status := "ok"
	if len(p.Commands) == 0 {
		status = reason // There is no ref to print it beside.
	}
	report := appendPacket(nil, "unpack "+status+"\n")
	for _, c := range p.Commands {
		report = appendPacket(report, "ng "+c.Ref+" "+reason+"\n")
	}
	report = append(report, flush...)
	if !p.has("side-band-64k") && !p.has("side-band") {
		return report
	}
	// This size suits the smaller of the two side bands. Band 1 carries data.
	const maxData = 995
	var banded []byte
	for part := range slices.Chunk(report, maxData) {
		banded = appendPacket(banded, "\x01"+string(part))
	}
	return append(banded, flush...)
}

// oneLine makes text short, and safe for the terminal to which git writes it as it is.
func oneLine(text string) string {
	const most = 500
	printable := strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) {
			return ' '
		}
		return c
	}, text)
	if len(printable) > most {
		return strings.ToValidUTF8(printable[:most], "") + "…"
	}
	return printable
}
