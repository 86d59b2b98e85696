package main

import (
	"strings"

	"github.com/kdedup/kdedup/pipeline/security"
)

// clusterFlags say how to reach Kafka.
type clusterFlags struct {
	Brokers []string `required:"" placeholder:"HOST:PORT" help:"Some of the cluster's brokers."`

	TLS           bool   `group:"Security" help:"Use TLS. Each of the flags below turns it on too."`
	TLSCA         string `group:"Security" name:"tls-ca" placeholder:"FILE" help:"Trust these certificates, in PEM, instead of the system's."`
	TLSCert       string `group:"Security" placeholder:"FILE" help:"This client's certificate, in PEM, for mutual TLS."`
	TLSKey        string `group:"Security" placeholder:"FILE" help:"Its key, unless the same file holds it."`
	TLSServerName string `group:"Security" placeholder:"NAME" help:"What a broker's certificate must be for, if not its host."`

	SASL             string   `group:"Security" placeholder:"MECHANISM" help:"plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam."`
	SASLUsername     string   `group:"Security" placeholder:"NAME" help:"The user, or the OAuth client's id."`
	SASLPasswordFile string   `group:"Security" placeholder:"FILE" help:"Holds the password, or the OAuth client's secret. Or set KDEDUP_SASL_PASSWORD."`
	SASLWithoutTLS   bool     `group:"Security" help:"Authenticate over plain text, for a SASL_PLAINTEXT listener."`
	OAuthTokenURL    string   `group:"Security" name:"oauth-token-url" placeholder:"URL" help:"Where to get tokens, by the client credentials grant."`
	OAuthScope       []string `group:"Security" name:"oauth-scope" placeholder:"SCOPE" help:"The scopes to ask for."`
	AWSRegion        string   `group:"Security" placeholder:"REGION" help:"The MSK cluster's region (default: the AWS SDK's)."`

	SASLPassword security.Secret `help:"The password, or the OAuth client's secret."`
}

func (f *clusterFlags) security() security.Config {
	return security.Config{
		TLS: f.TLS, CAFile: f.TLSCA, CertFile: f.TLSCert, KeyFile: f.TLSKey, ServerName: f.TLSServerName,
		SASL: security.Mechanism(strings.ToLower(f.SASL)), SASLWithoutTLS: f.SASLWithoutTLS, Username: f.SASLUsername,
		Password: f.SASLPassword, PasswordFile: f.SASLPasswordFile,
		TokenURL: f.OAuthTokenURL, Scopes: f.OAuthScope, Region: f.AWSRegion,
	}
}
