package setup

import (
	"context"
	"io"
	"time"

	"github.com/warden/warden/broker/internal/dial"
	"github.com/warden/warden/broker/kind"
)

const diagnoseTime = 3 * time.Second

// Diagnose returns what p's kind finds amiss on this machine, or nil.
func Diagnose(p *kind.Preset) error {
	if p.Kind.Setup.Diagnose == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), diagnoseTime)
	defer cancel()
	return p.Kind.Setup.Diagnose(ctx, p.Rules, openAgent)
}

// openAgent is a kind.AgentOpener.
func openAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	conn, err := dial.Agent(ctx, socket)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() }) // The kind may have closed it already.
	}
	return conn, err
}
