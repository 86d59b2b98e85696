package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

const maxFrame = 1 << 30

var (
	formatter    = kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	correlations atomic.Int32
)

// exchange is one request and its response, as bytes. After a timeout the transport's goroutine may still be
// using it, so its buffers are recycled only on success.
type exchange struct {
	key               int16
	request, response []byte
}

func (e *exchange) ApiKey() protocol.ApiKey                 { return protocol.ApiKey(e.key) } //nolint:revive // kafka-go's name
func (e *exchange) Required(map[protocol.ApiKey]int16) bool { return true }

func (e *exchange) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	if _, err := conn.Write(e.request); err != nil {
		return nil, err
	}
	var head [8]byte // length and correlation id
	if _, err := io.ReadFull(conn, head[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(head[:])) - 4
	if size < 0 || size > maxFrame || [4]byte(head[4:]) != [4]byte(e.request[8:]) {
		return nil, errors.New("the answer is not in Kafka's protocol")
	}
	e.response = pool.Get(int(size))[:size]
	_, err := io.ReadFull(conn, e.response)
	return e, err
}

func roundTrip[R kmsg.Response](ctx context.Context, transport *kafka.Transport, address string, request kmsg.Request, size int) (response R, frame []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return response, nil, &unansweredError{address, err}
	}
	e := &exchange{key: request.Key(), request: formatter.AppendRequest(pool.Get(size), request, correlations.Add(1))}
	if _, err := transport.RoundTrip(ctx, kafka.TCP(address), e); err != nil {
		return response, nil, &unansweredError{address, err}
	}
	pool.Put(e.request)
	body := e.response
	if request.IsFlexible() {
		body = skipTags(body)
	}
	response, ok := request.ResponseKind().(R)
	if !ok {
		panic("wire: wrong response type for " + kmsg.NameForKey(request.Key()))
	}
	if err := response.ReadFrom(body); err != nil {
		return response, nil, &unansweredError{address, fmt.Errorf("malformed %s response: %w", kmsg.NameForKey(request.Key()), err)}
	}
	return response, e.response, nil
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
