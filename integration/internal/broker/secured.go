package broker

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/kdedup/kdedup/integration/internal/pki"
)

type listener struct {
	name, protocol string
	addr           netip.AddrPort
}

// SessionLifetime is how soon a [Secured] broker wants a SASL session renewed.
const SessionLifetime = 3 * time.Second

// The one user that a [Secured] broker knows for PLAIN.
const (
	PlainUser     = "plain-user"
	PlainPassword = "plain-secret"
)

// Secured is Apache Kafka with an authorizer. Its Addr is plain text, and allows everything.
type Secured struct {
	Broker
	// Mutual needs a client certificate, SASL needs TLS and SASL, and ClearSASL needs SCRAM-SHA-256 alone.
	// OAUTHBEARER takes unsigned tokens.
	Mutual, SASL, ClearSASL string
}

// StartSecured runs the broker under a local Docker engine, with a certificate from the authority.
func StartSecured(ctx context.Context, authority *pki.Authority) (_ *Secured, err error) {
	// The official image's scripts look for key stores when a listener's name has SSL or SASL in it.
	listeners := []listener{{name: "MUTUAL", protocol: "SSL"}, {name: "LOGIN", protocol: "SASL_SSL"}, {name: "CLEAR", protocol: "SASL_PLAINTEXT"}}
	for i := range listeners {
		if listeners[i].addr, err = freeAddr(); err != nil {
			return nil, err
		}
	}
	certificate, key := authority.Issue("broker")
	oneLine := func(pem []byte) string { return strings.ReplaceAll(string(pem), "\n", " ") }
	const modules = "org.apache.kafka.common.security."
	const scram = modules + "scram.ScramLoginModule required;"
	s := &Secured{Mutual: listeners[0].addr.String(), SASL: listeners[1].addr.String(), ClearSASL: listeners[2].addr.String()}
	s.Broker, err = startContainer(ctx, listeners, map[string]string{
		"KAFKA_AUTHORIZER_CLASS_NAME":     "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"KAFKA_SUPER_USERS":               "User:ANONYMOUS",
		"KAFKA_CONNECTIONS_MAX_REAUTH_MS": strconv.FormatInt(SessionLifetime.Milliseconds(), 10),

		"KAFKA_SSL_KEYSTORE_TYPE":                    "PEM",
		"KAFKA_SSL_KEYSTORE_KEY":                     oneLine(key),
		"KAFKA_SSL_KEYSTORE_CERTIFICATE_CHAIN":       oneLine(certificate),
		"KAFKA_SSL_TRUSTSTORE_TYPE":                  "PEM",
		"KAFKA_SSL_TRUSTSTORE_CERTIFICATES":          oneLine(authority.PEM),
		"KAFKA_LISTENER_NAME_MUTUAL_SSL_CLIENT_AUTH": "required",

		"KAFKA_LISTENER_NAME_LOGIN_SASL_ENABLED_MECHANISMS":            "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
		"KAFKA_LISTENER_NAME_LOGIN_PLAIN_SASL_JAAS_CONFIG":             fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", modules, PlainUser, PlainPassword),
		"KAFKA_LISTENER_NAME_LOGIN_SCRAM___SHA___512_SASL_JAAS_CONFIG": scram,
		"KAFKA_LISTENER_NAME_LOGIN_OAUTHBEARER_SASL_JAAS_CONFIG":       modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		"KAFKA_LISTENER_NAME_CLEAR_SASL_ENABLED_MECHANISMS":            "SCRAM-SHA-256",
		"KAFKA_LISTENER_NAME_CLEAR_SCRAM___SHA___256_SASL_JAAS_CONFIG": scram,
	})
	return s, err
}
