package main

import "github.com/kdedup/kdedup/pipeline/security"

// registryFlags say how to reach the Schema Registry, for the commands that read ids from records.
type registryFlags struct {
	RegistryURL            []string `group:"Schema Registry" placeholder:"URL" help:"Its servers, for an --id with avro: or proto:."`
	RegistryUsername       string   `group:"Schema Registry" placeholder:"NAME" help:"The user or API key, for basic authentication."`
	RegistryPasswordFile   string   `group:"Schema Registry" placeholder:"FILE" help:"Holds its password. Or set KDEDUP_REGISTRY_PASSWORD."`
	RegistryTokenFile      string   `group:"Schema Registry" placeholder:"FILE" help:"Holds a bearer token. Or set KDEDUP_REGISTRY_TOKEN."`
	RegistryAuthWithoutTLS bool     `group:"Schema Registry" help:"Send the credentials although the URL is http."`
	RegistryTLSCA          string   `group:"Schema Registry" name:"registry-tls-ca" placeholder:"FILE" help:"Trust these certificates, in PEM, instead of the system's."`
	RegistryTLSCert        string   `group:"Schema Registry" placeholder:"FILE" help:"This client's certificate, in PEM, for mutual TLS."`
	RegistryTLSKey         string   `group:"Schema Registry" placeholder:"FILE" help:"Its key, unless the same file holds it."`

	RegistryPassword security.Secret `help:"The Schema Registry's password."`
	RegistryToken    security.Secret `help:"The Schema Registry's bearer token."`
}

func (f *registryFlags) registry() security.Registry {
	config := security.Registry{
		Username: f.RegistryUsername, Password: f.RegistryPassword, PasswordFile: f.RegistryPasswordFile,
		Token: f.RegistryToken, TokenFile: f.RegistryTokenFile, AuthWithoutTLS: f.RegistryAuthWithoutTLS,
		CAFile: f.RegistryTLSCA, CertFile: f.RegistryTLSCert, KeyFile: f.RegistryTLSKey,
	}
	for _, address := range f.RegistryURL {
		config.URLs = append(config.URLs, security.Secret(address))
	}
	return config
}
