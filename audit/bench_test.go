package audit_test

import (
	"fmt"
	"testing"

	"github.com/warden/warden/audit"
)

// logCall writes the two records of a small call.
func logCall(b *testing.B, log *audit.Log, intent audit.Intent) {
	intent.Action = "proxy_http"
	intent.Client = "bench"
	intent.ClientID = "0123456789"
	intent.Verb = "GET"
	intent.Target = "https://api.example.com"
	intent.Object = "/repos/acme/app/issues/1"
	intent.Decision = audit.Auto
	ref, err := log.Begin(intent, false)
	must(b, err)
	must(b, log.End(ref, audit.Outcome{Status: 200, ResponseBytes: 1024, Millis: 0.25}))
}

func BenchmarkAppend(b *testing.B) {
	intents := map[string]audit.Intent{
		"plain": {Preset: "api"},
		"details": {Preset: "api", Details: audit.Details{
			"query":   {{Name: "page", Bytes: 1}},
			"headers": {{Name: "Accept", Bytes: 16}, {Name: "User-Agent", Bytes: 10}},
		}},
	}
	for name, intent := range intents {
		b.Run(name, func(b *testing.B) {
			log := open(b, newPath(b))
			b.ReportAllocs()
			for b.Loop() {
				logCall(b, log, intent)
			}
		})
	}
}

// BenchmarkFilteredRead reads 100,000 records, of which the filter selects one call in a thousand.
func BenchmarkFilteredRead(b *testing.B) {
	log := open(b, newPath(b))
	for i := range 50_000 {
		logCall(b, log, audit.Intent{Preset: fmt.Sprint("p", i%1000)})
	}
	for b.Loop() {
		page, err := log.Read(audit.Filter{Preset: "p7"})
		if err != nil || len(page.Rows) != 50 {
			b.Fatalf("read %d rows: %v", len(page.Rows), err)
		}
	}
}
