package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// serve answers HTTP in the background, until the returned function is called.
func serve(address string, handler http.Handler, log *slog.Logger) (stop func(), err error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usageError{fmt.Errorf("--metrics-addr is %q, want HOST:PORT or :PORT", address)}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w\ngive another --metrics-addr", err)
	}
	log.Info("serving metrics", "address", listener.Addr().String())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving metrics", "cause", err.Error())
		}
	}()
	return func() { _ = server.Close() }, nil
}
