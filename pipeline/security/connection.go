package security

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// SendTimeout is how long Linux may try to deliver what was written to a broker, before it drops the connection.
const SendTimeout = 10 * time.Second

// ErrHungUp reports a request of which nothing was written, because the broker had closed the idle connection.
var ErrHungUp = errors.New("the broker has closed the connection")

// dialSocket returns a socket whose Close is a reset.
func dialSocket(ctx context.Context, network, address string) (*net.TCPConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	socket, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		_ = conn.Close()
		return nil, fmt.Errorf("the network is %q, want tcp", network)
	}
	if err := errors.Join(socket.SetLinger(0), limitSending(socket)); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// connection carries one request at a time, and so knows whether one is unanswered.
type connection struct {
	net.Conn // with TLS and SASL, if any
	socket   *net.TCPConn
	awaiting atomic.Bool
}

// Write does not begin a request on a connection that is known to be dead, since its fate would then be in doubt.
func (c *connection) Write(p []byte) (int, error) {
	begins := !c.awaiting.Swap(true)
	if begins && hungUp(c.socket) {
		return 0, ErrHungUp
	}
	return c.Conn.Write(p)
}

func (c *connection) Read(p []byte) (int, error) {
	read, err := c.Conn.Read(p)
	if read > 0 {
		c.awaiting.Store(false)
	}
	return read, err
}

// Close resets a connection with an unanswered request, and goes round TLS, whose farewell could block for seconds.
// An idle one is closed in the ordinary way, which brokers do not log.
func (c *connection) Close() error {
	if c.awaiting.Load() {
		return c.socket.Close()
	}
	_ = c.socket.SetLinger(-1)
	return c.Conn.Close()
}
