package httpserver

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/warden/warden/cmd/warden/internal/daemon"
)

const (
	// callGrace is how long a call in flight may go on after a stop. It covers a wait for approval and a whole call.
	callGrace = 80 * time.Second
	// replyGrace is the further time in which a call that was then cancelled can say so.
	replyGrace = 5 * time.Second
)

// Serve serves d until ctx ends, and then lets the calls in flight finish. It closes listener.
func Serve(ctx context.Context, listener net.Listener, d *daemon.Daemon) error {
	calls, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	server := &http.Server{
		Handler:           d.Handler(calls),
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       daemon.TransferTime,
		IdleTimeout:       time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	time.AfterFunc(callGrace, cancelCalls)
	shutdown, cancelShutdown := context.WithTimeout(context.WithoutCancel(ctx), callGrace+replyGrace)
	defer cancelShutdown()
	err := server.Shutdown(shutdown)
	return errors.Join(err, server.Close())
}
