// Package security opens connections to brokers, with TLS and SASL, and to a Schema Registry.
//
// Every file is read again for each connection, so renewed certificates and passwords are picked up with no restart.
// A connection whose session is about to expire authenticates again in place. No error holds a secret.
package security

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
)

// Mechanism is a way to authenticate by SASL.
type Mechanism string

// The mechanisms, as --sasl spells them.
const (
	Plain       Mechanism = "plain"
	ScramSHA256 Mechanism = "scram-sha-256"
	ScramSHA512 Mechanism = "scram-sha-512"
	// OAuthBearer gets tokens by the client credentials grant. Username is the client's id, and the password its secret.
	OAuthBearer Mechanism = "oauthbearer"
	// AWSMSKIAM signs with the credentials that the AWS SDK finds.
	AWSMSKIAM Mechanism = "aws-msk-iam"
)

// Config says how to connect. The zero value is plain text; any other setting turns TLS on.
// Errors name a field by the flag of the kdedup command that sets it.
type Config struct {
	TLS bool
	// CAFile holds the certificates, in PEM, by which brokers are trusted. The default is the system's.
	CAFile string
	// CertFile and KeyFile, in PEM, are for mutual TLS. KeyFile defaults to CertFile.
	CertFile, KeyFile string
	// ServerName is what a broker's certificate must be for, if not the host that is dialled.
	ServerName string

	SASL Mechanism
	// SASLWithoutTLS authenticates over plain text, where PLAIN's password and any token can be read on the way.
	SASLWithoutTLS bool
	Username       string
	// PasswordFile takes the place of Password. Line endings after the password are ignored.
	Password     Secret
	PasswordFile string

	TokenURL string
	Scopes   []string
	// Region is the cluster's, for AWSMSKIAM. The default is the AWS SDK's.
	Region string
}

// Check reports settings that do not go together, and files that cannot be used.
func (c *Config) Check() error {
	hasPassword := c.Password != "" || c.PasswordFile != ""
	needsPassword := c.SASL != "" && c.SASL != AWSMSKIAM
	switch {
	case !slices.Contains([]Mechanism{"", Plain, ScramSHA256, ScramSHA512, OAuthBearer, AWSMSKIAM}, c.SASL):
		return fmt.Errorf("--sasl is %q, want plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam", c.SASL)
	case c.SASLWithoutTLS && (c.SASL == "" || c.hasTLSSettings()):
		return errors.New("--sasl-without-tls needs --sasl, and none of the --tls flags")
	case c.KeyFile != "" && c.CertFile == "":
		return errors.New("--tls-key needs --tls-cert")
	case needsPassword && (c.Username == "" || !hasPassword):
		return fmt.Errorf("--sasl %s needs --sasl-username, and --sasl-password-file or KDEDUP_SASL_PASSWORD", c.SASL)
	case !needsPassword && (c.Username != "" || hasPassword):
		return errors.New("a user name or password is set, but --sasl does not name a mechanism that takes one")
	case c.Password != "" && c.PasswordFile != "":
		return errors.New("both --sasl-password-file and KDEDUP_SASL_PASSWORD are set: keep one")
	case (c.SASL == OAuthBearer) != (c.TokenURL != ""), c.SASL != OAuthBearer && len(c.Scopes) > 0:
		return errors.New("--sasl oauthbearer and --oauth-token-url go together")
	case c.TokenURL != "" && !keepsSecrets(c.TokenURL):
		return errors.New("--oauth-token-url must be https, unless it is on this machine, and must hold no password")
	}
	_, err := c.tlsConfig("")
	if err == nil && needsPassword {
		_, err = c.password()
	}
	return err
}

func keepsSecrets(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.User == nil && u.Host != "" && isPrivate(u)
}

// isPrivate reports whether what is sent to a URL cannot be read on the way.
func isPrivate(u *url.URL) bool {
	return u.Scheme == "https" || (u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}

func (c *Config) password() (string, error) {
	return readSecret(c.Password, "--sasl-password-file", c.PasswordFile)
}
