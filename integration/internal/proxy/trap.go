package proxy

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// Point is where an exchange is stopped.
type Point string

// A request is stopped before the broker sees it, and a response before the client does.
const (
	AtRequest  Point = "request"
	AtResponse Point = "response"
)

// Match picks requests. A proxy calls it for one at a time.
type Match func(*Exchange) bool

// Trap stops one exchange until it is passed or dropped.
type Trap struct {
	proxy *Proxy
	point Point
	match Match

	client         net.Conn
	caught         time.Time
	sprung, ended  chan struct{}
	decided        chan struct{}
	decide         sync.Once
	pass, answered bool
}

// Trap stops the next exchange that matches.
func (p *Proxy) Trap(point Point, match Match) *Trap {
	t := &Trap{proxy: p, point: point, match: match, sprung: make(chan struct{}), ended: make(chan struct{}), decided: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
	return t
}

// catch returns the trap that an exchange falls into, or nil.
func (p *Proxy) catch(x *Exchange, client net.Conn) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if t.match(x) {
			p.traps = slices.Delete(p.traps, i, i+1)
			t.client, t.caught = client, time.Now()
			return t
		}
	}
	return nil
}

// passes waits for the decision, if this is the trap's point.
func (t *Trap) passes(point Point) bool {
	if t == nil || t.point != point {
		return true
	}
	close(t.sprung)
	<-t.decided
	return t.pass
}

// Sprung is closed once the trap holds an exchange.
func (t *Trap) Sprung() <-chan struct{} { return t.sprung }

// Caught is when the request came. The trap must have sprung.
func (t *Trap) Caught() time.Time { return t.caught }

// Abandoned is closed once the client gives up its connection. The trap must have sprung.
// It discards whatever else the client sends.
func (t *Trap) Abandoned() <-chan struct{} {
	abandoned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, t.client) // any end of the connection will do
		close(abandoned)
	}()
	return abandoned
}

// HangUp closes the client's connection, and keeps the broker's. The trap must have sprung.
func (t *Trap) HangUp() { _ = t.client.Close() }

// Drop throws away what the trap holds, and closes both connections.
func (t *Trap) Drop() { t.decide.Do(func() { close(t.decided) }) }

// Pass lets go what the trap holds, or disarms it if that is nothing.
func (t *Trap) Pass() {
	t.proxy.mu.Lock()
	t.proxy.traps = slices.DeleteFunc(t.proxy.traps, func(other *Trap) bool { return other == t })
	t.proxy.mu.Unlock()
	t.decide.Do(func() {
		t.pass = true
		close(t.decided)
	})
}

// Deliver is Pass for a trap that has sprung. It waits for the exchange to end, and reports whether the broker answered.
func (t *Trap) Deliver() bool {
	t.Pass()
	<-t.ended
	return t.answered
}
