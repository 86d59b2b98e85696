package security

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Registry says how to reach a Schema Registry. The zero value is none.
// Errors name a field by the flag of the kdedup command that sets it.
type Registry struct {
	// URLs are those of one registry's servers. One may hold a user name and password.
	URLs []Secret

	// Username and a password are for basic authentication. PasswordFile takes the place of Password.
	Username     string
	Password     Secret
	PasswordFile string
	// Token is a bearer token. TokenFile takes its place.
	Token     Secret
	TokenFile string
	// AuthWithoutTLS allows credentials to be sent to another machine in plain text.
	AuthWithoutTLS bool

	// CAFile, CertFile and KeyFile are as in [Config].
	CAFile, CertFile, KeyFile string
}

// Check reports settings that do not go together, and files that cannot be used.
func (r *Registry) Check() error {
	hasPassword, hasToken := r.Password != "" || r.PasswordFile != "", r.Token != "" || r.TokenFile != ""
	hasCredentials, hasTLS := hasPassword || hasToken, r.CAFile != "" || r.CertFile != ""
	switch {
	case len(r.URLs) == 0 && (hasCredentials || hasTLS):
		return errors.New("the registry's credentials or certificates are set, but --registry-url is not")
	case (r.Username != "") != hasPassword:
		return errors.New("--registry-username goes together with --registry-password-file or KDEDUP_REGISTRY_PASSWORD")
	case r.Password != "" && r.PasswordFile != "":
		return errors.New("both --registry-password-file and KDEDUP_REGISTRY_PASSWORD are set: keep one")
	case r.Token != "" && r.TokenFile != "":
		return errors.New("both --registry-token-file and KDEDUP_REGISTRY_TOKEN are set: keep one")
	case hasPassword && hasToken:
		return errors.New("the registry has both a password and a token: keep one")
	case r.KeyFile != "" && r.CertFile == "":
		return errors.New("--registry-tls-key needs --registry-tls-cert")
	}
	for server := range r.URLs {
		u, err := r.parse(server)
		switch {
		case err != nil:
			return err
		case u.User != nil && hasCredentials:
			return errors.New("--registry-url holds credentials, and others are set too: keep one kind")
		case (u.User != nil || hasCredentials) && !isPrivate(u) && !r.AuthWithoutTLS:
			return errors.New("--registry-url is http, where credentials can be read on the way: use https, or pass --registry-auth-without-tls")
		case hasTLS && u.Scheme != "https":
			return errors.New("the --registry-tls flags need a --registry-url that is https")
		}
	}
	_, err := r.client()
	return errors.Join(err, r.authorize(&http.Request{Header: http.Header{}}))
}

// parse never quotes the URL. An @ past the host is refused, since what was taken for the host is then part of a password.
func (r *Registry) parse(server int) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(string(r.URLs[server])))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.Contains(u.Path, "@") || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("--registry-url must be like https://HOST:PORT, with any path but no query; " +
			"a password in it must be percent-encoded, and is better put in --registry-password-file")
	}
	return u, nil
}

// Address returns one of the URLs with no credentials, for logs and errors.
func (r *Registry) Address(server int) string {
	u, err := r.parse(server)
	if err != nil {
		return "--registry-url"
	}
	u.User = nil
	return strings.TrimRight(u.String(), "/")
}

// Get asks one of the URLs for a path, which is escaped and may have a query. It follows no redirect.
// Files are read for each request, so renewed certificates, passwords and tokens are picked up.
func (r *Registry) Get(ctx context.Context, server int, path string) (*http.Response, error) {
	u, err := r.parse(server)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.Address(server)+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	request.Header.Set("User-Agent", "kdedup")
	if password, _ := u.User.Password(); u.User != nil {
		request.SetBasicAuth(u.User.Username(), password)
	}
	client, err := r.client()
	if err = errors.Join(err, r.authorize(request)); err != nil {
		return nil, err
	}
	return client.Do(request)
}

func (r *Registry) authorize(request *http.Request) error {
	if r.Username != "" {
		password, err := readSecret(r.Password, "--registry-password-file", r.PasswordFile)
		request.SetBasicAuth(r.Username, password)
		return err
	}
	token, err := readSecret(r.Token, "--registry-token-file", r.TokenFile)
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return errors.New(`the registry's token has a space or an unusual character in it: give the token alone, without "Bearer"`)
	} else if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func (r *Registry) client() (*http.Client, error) {
	const dialTimeout, requestTimeout = 3 * time.Second, 15 * time.Second
	secured, err := loadTLS("--registry-tls", r.CAFile, r.CertFile, r.KeyFile, "")
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig: secured, DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}, err
}
