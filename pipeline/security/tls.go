package security

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

func (c *Config) hasTLSSettings() bool {
	return c.TLS || c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" || c.ServerName != ""
}

func (c *Config) usesTLS() bool { return c.hasTLSSettings() || (c.SASL != "" && !c.SASLWithoutTLS) }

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
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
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
