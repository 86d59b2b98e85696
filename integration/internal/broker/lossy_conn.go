package broker

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sizeBytes begin every frame.
const sizeBytes = 4

type lossyListener struct {
	net.Listener
	broker *Lossy
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &lossyConn{Conn: conn, broker: l.broker, unanswered: map[int32]exchange{}}, err
}

// lossyConn is the broker's end of a connection. kfake writes each response in one call.
type lossyConn struct {
	net.Conn
	broker *Lossy
	unread []byte

	mu         sync.Mutex
	unanswered map[int32]exchange // kdedup's requests, by correlation id
}

type exchange struct {
	request kmsg.Request
	trap    *trap // may be nil
}

func (c *lossyConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		frame, err := readFrame(c.Conn)
		if err != nil {
			return 0, err
		}
		if err := c.admit(frame); err != nil {
			return 0, err
		}
		c.unread = frame
	}
	size := copy(p, c.unread)
	c.unread = c.unread[size:]
	return size, nil
}

func readFrame(from io.Reader) ([]byte, error) {
	var size [sizeBytes]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, sizeBytes+binary.BigEndian.Uint32(size[:]))
	copy(frame, size[:])
	_, err := io.ReadFull(from, frame[sizeBytes:])
	return frame, err
}

// admit shows a request to the trap, if the request is kdedup's.
func (c *lossyConn) admit(frame []byte) error {
	header := kbin.Reader{Src: frame[sizeBytes:]}
	request := kmsg.RequestForKey(header.Int16())
	request.SetVersion(header.Int16())
	correlation := header.Int32()
	if client := header.NullableString(); client == nil || *client != "kdedup" {
		return nil
	}
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := request.ReadFrom(header.Src); err != nil {
		return err
	}
	sprung := c.broker.spring(request)
	c.mu.Lock()
	c.unanswered[correlation] = exchange{request, sprung}
	c.mu.Unlock()
	return c.pass(sprung, Request)
}

func (c *lossyConn) Write(frame []byte) (int, error) {
	correlation := int32(binary.BigEndian.Uint32(frame[sizeBytes:]))
	c.mu.Lock()
	answered := c.unanswered[correlation]
	delete(c.unanswered, correlation)
	c.mu.Unlock()
	if err := c.pass(answered.trap, Response); err != nil {
		return 0, err
	}
	if request, ok := answered.request.(*kmsg.MetadataRequest); ok {
		if err := clearMissingLeaders(request, frame); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(frame)
}

// pass returns once a leg may go on, or with an error if it is lost.
func (c *lossyConn) pass(sprung *trap, leg Leg) error {
	if sprung == nil || sprung.leg != leg {
		return nil
	}
	close(sprung.struck)
	if sprung.released == nil {
		return errors.Join(net.ErrClosed, c.Close())
	}
	<-sprung.released
	return nil
}

// clearMissingLeaders edits a response in place. Beside LEADER_NOT_AVAILABLE kfake names broker 0, and Kafka -1.
func clearMissingLeaders(request *kmsg.MetadataRequest, frame []byte) error {
	body := frame[sizeBytes+4:] // after the correlation id
	if request.IsFlexible() {
		body = body[1:] // no tags
	}
	response := kmsg.MetadataResponse{Version: request.Version}
	if err := response.ReadFrom(body); err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for i, partition := range topic.Partitions {
			if partition.ErrorCode == kerr.LeaderNotAvailable.Code {
				topic.Partitions[i].Leader = -1
			}
		}
	}
	copy(body, response.AppendTo(nil))
	return nil
}
