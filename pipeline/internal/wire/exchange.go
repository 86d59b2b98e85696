package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/security"
)

const maxFrame = 1 << 30

var (
	formatter    = kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	correlations atomic.Int32
)

// errLeaseOver is why a request was left unfinished on purpose.
var errLeaseOver = errors.New("the lease ran out before the write was sent")

// exchange is one request and its response, as bytes. It runs on a goroutine of the transport.
type exchange struct {
	key int16
	// parts are the request. The first holds its header, and the last is not empty.
	parts [][]byte
	// allowed, if set, is asked just before the request's last byte.
	allowed func() bool

	// These may be read once the transport has returned them, or after abandon.
	response []byte
	sent     bool // whether the broker may have got the whole request

	running   sync.WaitGroup
	mu        sync.Mutex
	conn      net.Conn // while it is in use
	abandoned bool
}

func (e *exchange) ApiKey() protocol.ApiKey                 { return protocol.ApiKey(e.key) } //nolint:revive // kafka-go's name
func (e *exchange) Required(map[protocol.ApiKey]int16) bool { return true }

// RawExchange is called by the transport, which closes the connection after any error.
func (e *exchange) RawExchange(stream io.ReadWriter) (protocol.Message, error) {
	conn := stream.(net.Conn)
	if !e.begin(conn) {
		return nil, net.ErrClosed
	}
	err := e.write(conn)
	if err == nil {
		err = e.read(conn)
	}
	if !e.end() {
		return nil, net.ErrClosed
	}
	return e, err
}

func (e *exchange) begin(conn net.Conn) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.abandoned {
		return false
	}
	e.conn = conn
	e.running.Add(1)
	return true
}

// end reports whether the connection is still open.
func (e *exchange) end() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.conn = nil
	e.running.Done()
	return !e.abandoned
}

// abandon resets the connection, if the request is under way, and returns once nothing touches the buffers any more.
// The transport would let the request run on after its context has ended.
func (e *exchange) abandon() {
	e.mu.Lock()
	e.abandoned = true
	if e.conn != nil {
		_ = e.conn.Close()
	}
	e.mu.Unlock()
	e.running.Wait()
}

func (e *exchange) write(conn net.Conn) error {
	for _, part := range e.parts[:len(e.parts)-1] {
		if _, err := conn.Write(part); err != nil {
			return err
		}
	}
	last := e.parts[len(e.parts)-1]
	if e.allowed != nil {
		// Whatever can take long, such as a full socket or a SASL renewal, comes before the question.
		if _, err := conn.Write(last[:len(last)-1]); err != nil {
			return err
		}
		last = last[len(last)-1:]
		// The kernel's own limit does not cover a link that is slow but alive.
		if err := conn.SetDeadline(time.Now().Add(security.SendTimeout)); err != nil {
			return err
		}
		if !e.allowed() {
			return errLeaseOver
		}
	}
	_, err := conn.Write(last)
	e.sent = !errors.Is(err, security.ErrHungUp)
	return err
}

func (e *exchange) read(conn net.Conn) error {
	var head [8]byte // length and correlation id
	if _, err := io.ReadFull(conn, head[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(head[:])) - 4
	if size < 0 || size > maxFrame || [4]byte(head[4:]) != [4]byte(e.parts[0][8:]) {
		return errors.New("the answer is not in Kafka's protocol")
	}
	e.response = pool.Get(int(size))[:size]
	_, err := io.ReadFull(conn, e.response)
	return err
}

// ask sends a request whose version is set. The response points into the pooled frame.
func (c *Client) ask(ctx context.Context, address string, request kmsg.Request, response kmsg.Response) (frame []byte, err error) {
	encoded := formatter.AppendRequest(pool.Get(0), request, correlations.Add(1))
	defer pool.Put(encoded)
	e := &exchange{key: request.Key(), parts: [][]byte{encoded}}
	err = c.roundTrip(ctx, address, e, response)
	return e.response, err
}

// roundTrip makes one attempt at an exchange. When it returns, the request's buffers are no longer in use.
func (c *Client) roundTrip(ctx context.Context, address string, e *exchange, response kmsg.Response) error {
	if err := ctx.Err(); err != nil {
		return &unansweredError{address, err}
	}
	brief, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := c.transport.RoundTrip(brief, kafka.TCP(address), e); err != nil {
		e.abandon()
		if !errors.Is(err, errLeaseOver) && !errors.Is(ctx.Err(), context.Canceled) {
			c.noteAnswer(address, false)
		}
		return &unansweredError{address, err}
	}
	c.noteAnswer(address, true)
	body := e.response
	if response.IsFlexible() {
		body = skipTags(body)
	}
	if err := response.ReadFrom(body); err != nil {
		return &unansweredError{address, fmt.Errorf("malformed %s response: %w", kmsg.NameForKey(e.key), err)}
	}
	return nil
}

// skipTags passes over the tagged fields of a response's header. It returns nil if they are malformed.
func skipTags(body []byte) []byte {
	number := func() uint64 {
		value, size := binary.Uvarint(body)
		if size <= 0 {
			body = nil
			return 0
		}
		body = body[size:]
		return value
	}
	for count := number(); count > 0 && body != nil; count-- {
		number()
		size := number()
		body = body[min(size, uint64(len(body))):]
	}
	return body
}
