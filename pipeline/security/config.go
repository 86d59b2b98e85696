// Package security opens connections to brokers, with TLS and SASL, and to a Schema Registry.
//
// Every file is read again for each connection, so renewed certificates and passwords are picked up with no restart.
// A connection whose session is about to expire authenticates again in place. No error holds a secret.
package security

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

// Secret is text that does not show when a Config is printed, logged or encoded.
type Secret string

// Format hides the secret from every verb of package fmt.
func (Secret) Format(out fmt.State, _ rune) { fmt.Fprint(out, "(secret)") }

// MarshalText hides it from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte("(secret)"), nil }

func (c *Config) hasTLSSettings() bool {
	return c.TLS || c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" || c.ServerName != ""
}

func (c *Config) usesTLS() bool { return c.hasTLSSettings() || (c.SASL != "" && !c.SASLWithoutTLS) }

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

// readFile leaves out the type of the cause, which would pass for a fault of the state directory.
func readFile(flag, path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", flag, err.Error())
	}
	return content, nil
}

func (c *Config) password() (string, error) {
	return readSecret(c.Password, "--sasl-password-file", c.PasswordFile)
}

// readSecret returns the one line of a file or, if there is no path, the secret that was given.
func readSecret(given Secret, flag, path string) (string, error) {
	if path == "" {
		return string(given), nil
	}
	saved, err := readFile(flag, path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(saved))
	text = strings.TrimRight(text, "\r\n")
	if err != nil || text == "" || strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("%s %s must hold the secret on one line, and nothing else", flag, path)
	}
	return text, nil
}

func (c *Config) tlsConfig(host string) (*tls.Config, error) {
	return loadTLS("--tls", c.CAFile, c.CertFile, c.KeyFile, cmp.Or(c.ServerName, host))
}

// loadTLS names the files by flags that begin with prefix.
func loadTLS(prefix, caFile, certFile, keyFile, serverName string) (*tls.Config, error) {
	config := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12}
	if caFile != "" {
		authorities, err := readFile(prefix+"-ca", caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s-ca %s holds no certificate in PEM; export a Java trust store with keytool -exportcert -rfc", prefix, caFile)
		}
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
		if err != nil {
			return nil, fmt.Errorf("%[1]s-cert and %[1]s-key must be a certificate and its unencrypted key, in PEM: %s", prefix, err.Error())
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
