package broker

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

// Lossy is kfake behind connections that can lose one of kdedup's requests, or the response to it.
type Lossy struct {
	*kfake.Cluster
	mu     sync.Mutex
	wanted *loss
}

type loss struct {
	key      kmsg.Key
	response bool
	done     chan struct{}
}

// StartLossy runs the broker in this process.
func StartLossy() (_ *Lossy, err error) {
	l := new(Lossy)
	l.Cluster, err = fakekafka.Start(kfake.NumBrokers(3), kfake.GroupMinSessionTimeout(minSessionTimeout),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			return lossyListener{listener, l}, err
		}))
	return l, err
}

// LoseNext hangs up on kdedup's next request of a kind, before the broker sees it or in place of the response.
// The channel is closed once that has happened.
func (l *Lossy) LoseNext(key kmsg.Key, response bool) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = &loss{key, response, make(chan struct{})}
	return l.wanted.done
}

func (l *Lossy) take(request []byte) *loss {
	const clientID, atClientID = "\x00\x06kdedup", 8
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted := l.wanted
	if wanted == nil || len(request) < atClientID+len(clientID) || string(request[atClientID:][:len(clientID)]) != clientID ||
		kmsg.Key(binary.BigEndian.Uint16(request)) != wanted.key {
		return nil
	}
	l.wanted = nil
	return wanted
}

type lossyListener struct {
	net.Listener
	broker *Lossy
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &lossyConn{Conn: conn, broker: l.broker, doomed: make(chan *loss, 1)}, err
}

// lossyConn relies on kdedup having one request in flight per connection.
type lossyConn struct {
	net.Conn
	broker *Lossy
	unread []byte
	doomed chan *loss
}

func (c *lossyConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(c.Conn, frame); err != nil {
			return 0, err
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...) //nolint:makezero // the length stays in front
		if _, err := io.ReadFull(c.Conn, frame[4:]); err != nil {
			return 0, err
		}
		if lost := c.broker.take(frame[4:]); lost != nil && !lost.response {
			return 0, c.hangUp(lost)
		} else if lost != nil {
			c.doomed <- lost
		}
		c.unread = frame
	}
	size := copy(p, c.unread)
	c.unread = c.unread[size:]
	return size, nil
}

func (c *lossyConn) Write(p []byte) (int, error) {
	select {
	case lost := <-c.doomed:
		return 0, c.hangUp(lost)
	default:
		return c.Conn.Write(p)
	}
}

func (c *lossyConn) hangUp(lost *loss) error {
	close(lost.done)
	return errors.Join(net.ErrClosed, c.Close())
}
