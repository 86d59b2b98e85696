// Package proxy stands between one client and the brokers of a cluster on loopback, and can stop any request or response.
//
// It puts its own ports in the responses that name brokers, so the client never goes around it. It relies on the
// client having one request in flight per connection, and on every request having a response, as with kdedup.
package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const host = "127.0.0.1"

// Proxy forwards a port of its own to each broker's.
type Proxy struct {
	brokers, ports []int

	mu        sync.Mutex
	listeners map[int]net.Listener
	traps     []*Trap
	bound     bound
}

// Start forwards ports[i] to brokers[i].
func Start(brokers, ports []int) (*Proxy, error) {
	p := &Proxy{brokers: brokers, ports: ports, listeners: map[int]net.Listener{}}
	for broker := range brokers {
		if err := p.Accept(broker); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Addresses is the client's bootstrap list.
func (p *Proxy) Addresses() (addresses []string) {
	for _, port := range p.ports {
		addresses = append(addresses, address(port))
	}
	return addresses
}

func address(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Refuse closes a broker's port, so that a dead broker refuses connections as it would with no proxy.
func (p *Proxy) Refuse(broker int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if listener := p.listeners[broker]; listener != nil {
		_ = listener.Close() // it is open
		delete(p.listeners, broker)
	}
}

// Accept opens a broker's port, if it is closed.
func (p *Proxy) Accept(broker int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners[broker] != nil {
		return nil
	}
	listener, err := net.Listen("tcp", address(p.ports[broker]))
	if err != nil {
		return fmt.Errorf("start a proxy: %w", err)
	}
	p.listeners[broker] = listener
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, broker)
		}
	}()
	return nil
}

// Close stops listening. Connections end with their client.
func (p *Proxy) Close() {
	for broker := range p.brokers {
		p.Refuse(broker)
	}
}

// bound is how long some requests may be on their way.
type bound struct {
	match Match
	limit time.Duration
}

// Bound makes the proxy lose a matching request that a trap has held for longer than limit, even if the trap passes it.
func (p *Proxy) Bound(match Match, limit time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bound = bound{match, limit}
}

func (p *Proxy) overdue(x *Exchange, came time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bound.match != nil && time.Since(came) > p.bound.limit && p.bound.match(x)
}

func (p *Proxy) serve(client net.Conn, broker int) {
	defer client.Close() //nolint:errcheck // a fault may have closed it
	upstream, err := net.Dial("tcp", address(p.brokers[broker]))
	if err != nil {
		return
	}
	defer upstream.Close() //nolint:errcheck // nothing is left to send
	for x := new(Exchange); err == nil; {
		err = p.relay(x, client, upstream)
	}
}

var errDropped = errors.New("dropped")

// relay passes on one request and its response.
func (p *Proxy) relay(x *Exchange, client, upstream net.Conn) (err error) {
	if x.request, err = readFrame(client, x.request); err != nil {
		return err
	}
	caught := p.catch(x, client)
	if caught != nil {
		defer close(caught.ended)
	}
	if !caught.passes(AtRequest) || (caught != nil && p.overdue(x, caught.caught)) {
		return errDropped
	}
	if _, err := upstream.Write(x.request); err != nil {
		return err
	}
	if x.response, err = readFrame(upstream, x.response); err != nil {
		return err
	}
	if caught != nil {
		caught.answered = true
	}
	if !caught.passes(AtResponse) {
		return errDropped
	}
	if key := x.Key(); key == kmsg.Metadata || key == kmsg.FindCoordinator {
		for i, port := range p.brokers {
			x.response = bytes.ReplaceAll(x.response, endpoint(port), endpoint(p.ports[i]))
		}
	}
	_, err = client.Write(x.response)
	return err
}

// endpoint is how every version of a response names a broker, but for the length of the host in front.
func endpoint(port int) []byte { return binary.BigEndian.AppendUint32([]byte(host), uint32(port)) }

// readFrame returns a message with its length, in frame's memory.
func readFrame(conn net.Conn, frame []byte) ([]byte, error) {
	const shortest, longest = 4, 1 << 30
	frame = slices.Grow(frame[:0], 4)[:4]
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(frame))
	if size < shortest || size > longest {
		return nil, fmt.Errorf("a message of %d bytes is not Kafka's", size)
	}
	frame = slices.Grow(frame, size)[:4+size]
	_, err := io.ReadFull(conn, frame[4:])
	return frame, err
}
