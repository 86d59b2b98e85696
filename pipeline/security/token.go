package security

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// bearer is SASL's OAUTHBEARER (RFC 7628) with one token.
type bearer Secret

func (bearer) Name() string { return "OAUTHBEARER" }

func (b bearer) Start(context.Context) (sasl.StateMachine, []byte, error) {
	return b, []byte("n,,\x01auth=Bearer " + string(b) + "\x01\x01"), nil
}

func (bearer) Next(_ context.Context, challenge []byte) (done bool, _ []byte, _ error) {
	if len(challenge) > 0 {
		return false, nil, fmt.Errorf("the broker refuses the token: %s", challenge)
	}
	return true, nil, nil
}

// tokenCache shares a token between connections for half of its life, so that a session lasts at least the other half.
type tokenCache struct {
	mu      sync.Mutex
	token   bearer
	renewAt time.Time
}

func (c *tokenCache) get(ctx context.Context, fetch func(context.Context) (bearer, time.Time, error)) (sasl.Mechanism, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.renewAt) {
		token, expiry, err := fetch(ctx)
		if err != nil {
			return nil, err
		}
		c.token, c.renewAt = token, time.Now().Add(time.Until(expiry)/2)
	}
	return c.token, nil
}

func (c *Config) grantToken(ctx context.Context) (bearer, time.Time, error) {
	secret, err := c.password()
	if err != nil {
		return "", time.Time{}, err
	}
	grant := clientcredentials.Config{ClientID: c.Username, ClientSecret: secret, TokenURL: c.TokenURL, Scopes: c.Scopes}
	token, err := grant.Token(ctx)
	if refused := new(oauth2.RetrieveError); errors.As(err, &refused) { // its text is the response, which may echo the request
		return "", time.Time{}, fmt.Errorf("--oauth-token-url answers %s %s: check the client's id, secret and scopes",
			refused.Response.Status, strings.ReplaceAll(refused.ErrorCode, secret, "(secret)"))
	} else if err != nil {
		return "", time.Time{}, fmt.Errorf("get a token from --oauth-token-url: %w", err)
	}
	if token.Expiry.IsZero() {
		token.Expiry = time.Now().Add(time.Minute)
	}
	return bearer(token.AccessToken), token.Expiry, nil
}

func (c *Config) signToken(ctx context.Context) (bearer, time.Time, error) {
	aws, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(c.Region))
	if err != nil {
		return "", time.Time{}, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if aws.Region == "" {
		return "", time.Time{}, errors.New("--sasl aws-msk-iam needs the cluster's region: give --aws-region or AWS_REGION")
	}
	token, expiry, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, aws.Region, aws.Credentials)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("sign for MSK: %w", err)
	}
	return bearer(token), time.UnixMilli(expiry), nil
}
