package security

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kerr"
)

// session is an authenticated connection. A broker hangs up on the first request after a session's end, which would
// leave a write in doubt, and kafka-go does not renew sessions (KIP-368). So this does, between two requests.
type session struct {
	net.Conn
	mechanism func(context.Context) (sasl.Mechanism, error)
	renewAt   time.Time // zero if the session does not end
	unwritten int       // of the request that is being written
}

// Write relies on each request's first write holding its length.
func (s *session) Write(p []byte) (int, error) {
	const lengthSize, renewalTimeout = 4, 10 * time.Second
	if s.unwritten <= 0 && len(p) >= lengthSize {
		if !s.renewAt.IsZero() && time.Now().After(s.renewAt) {
			ctx, cancel := context.WithTimeout(context.Background(), renewalTimeout)
			defer cancel()
			if err := s.authenticate(ctx); err != nil {
				return 0, err
			}
		}
		s.unwritten = lengthSize + int(binary.BigEndian.Uint32(p))
	}
	written, err := s.Conn.Write(p)
	s.unwritten -= written
	return written, err
}

func (s *session) authenticate(ctx context.Context) error {
	mechanism, err := s.mechanism(ctx)
	if err != nil {
		return err
	}
	if err := s.converse(ctx, mechanism); err != nil {
		return fmt.Errorf("SASL %s: %w", mechanism.Name(), err)
	}
	return nil
}

func (s *session) converse(ctx context.Context, mechanism sasl.Mechanism) error {
	began := time.Now()
	offer, err := ask[*saslhandshake.Response](s.Conn, &saslhandshake.Request{Mechanism: mechanism.Name()})
	if err != nil {
		return err
	}
	if offer.ErrorCode != 0 {
		return fmt.Errorf("the listener does not take it, and offers %q", offer.Mechanisms)
	}
	conversation, message, err := mechanism.Start(ctx)
	for done := false; !done && err == nil; {
		var reply *saslauthenticate.Response
		if reply, err = ask[*saslauthenticate.Response](s.Conn, &saslauthenticate.Request{AuthBytes: message}); err != nil {
			return err
		}
		if reply.ErrorCode != 0 {
			return fmt.Errorf("%s: %s", kerr.TypedErrorForCode(reply.ErrorCode).Message, reply.ErrorMessage)
		}
		s.renewAt = time.Time{}
		if reply.SessionLifetimeMs > 0 {
			s.renewAt = began.Add(time.Duration(min(reply.SessionLifetimeMs, math.MaxInt32)) * time.Millisecond * 2 / 3)
		}
		done, message, err = conversation.Next(ctx, reply.AuthBytes)
	}
	return err
}

func ask[Response protocol.Message](conn net.Conn, request protocol.Message) (Response, error) {
	const version = 1 // the first that has a session's lifetime
	message, err := protocol.RoundTrip(conn, version, 0, "kdedup", request)
	response, _ := message.(Response)
	return response, err
}
