package security

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// Dialer opens connections for Kafka's protocol. It is safe for concurrent use.
type Dialer struct {
	config *Config // a pointer, since fmt would print the secrets in an unexported field
	tokens tokenCache
}

// NewDialer checks a configuration.
func NewDialer(config Config) (*Dialer, error) { return &Dialer{config: &config}, config.Check() }

// Advice says what to check when no broker answers.
func (d *Dialer) Advice() string {
	switch {
	case d.config.SASL != "" && d.config.usesTLS():
		return "check --brokers, the credentials, and that the listener is SASL_SSL; one that is SASL_PLAINTEXT needs --sasl-without-tls"
	case d.config.SASL != "":
		return "check --brokers, the credentials, and that the listener is SASL_PLAINTEXT"
	case d.config.usesTLS():
		return "check --brokers and --tls-ca, and whether the listener needs --tls-cert or --sasl"
	}
	return "check --brokers, and whether the listener needs --tls or --sasl"
}

// DialContext returns a connection that is ready for requests, of which one at a time may be in flight.
//
// If it is closed, or the process dies, before a request is answered, it is reset: the kernel drops what it has not
// sent yet, and does not deliver it minutes later.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	raw, err := dialSocket(ctx, network, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() }) // or a silent peer would hold the handshakes for good
	conn, err := d.secure(ctx, raw, address)
	if !stop() {
		err = errors.Join(ctx.Err(), err)
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return &connection{Conn: conn, socket: raw}, nil
}

func (d *Dialer) secure(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	if d.config.usesTLS() {
		host, _, _ := net.SplitHostPort(address)
		config, err := d.config.tlsConfig(host)
		if err != nil {
			return nil, err
		}
		encrypted := tls.Client(conn, config)
		if err := encrypted.HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		conn = encrypted
	}
	if d.config.SASL == "" {
		return conn, nil
	}
	s := &session{Conn: conn, mechanism: d.mechanism}
	return s, s.authenticate(ctx)
}

func (d *Dialer) mechanism(ctx context.Context) (sasl.Mechanism, error) {
	c := d.config
	if c.SASL == OAuthBearer {
		return d.tokens.get(ctx, c.grantToken)
	}
	if c.SASL == AWSMSKIAM {
		return d.tokens.get(ctx, c.signToken)
	}
	password, err := c.password()
	if err != nil || c.SASL == Plain {
		return plain.Mechanism{Username: c.Username, Password: password}, err
	}
	algorithm := scram.SHA512
	if c.SASL == ScramSHA256 {
		algorithm = scram.SHA256
	}
	mechanism, err := scram.Mechanism(algorithm, c.Username, password)
	if err != nil { // which quotes the password
		return nil, errors.New("the user name or the password has a character that SCRAM does not allow")
	}
	return mechanism, nil
}
