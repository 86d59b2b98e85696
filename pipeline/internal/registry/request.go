package registry

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB, with its references", maxSchemaBytes>>20)

// failure is why a server gave no schema. Of several servers' failures, the lowest counts.
type failure int

const (
	away    failure = iota // it may have the schema, and may come back
	unknown                // it has no such schema
	refused                // the settings may be wrong
)

// get asks each server in turn, and again after a pause, until one has the answer or all refuse for good.
func (c *Client) get(ctx context.Context, path string) (*entry, error) {
	const betweenWarnings = 10 * time.Second
	const mostDenials = 4 // a server learns of a new schema a moment after the one that registered it
	began, denials := time.Now(), 0
	var warned time.Time
	pause := wire.Backoff{First: 100 * time.Millisecond, Longest: 2 * time.Second}
	for {
		found, why, err := c.askEach(ctx, path)
		if why == unknown {
			denials++
		}
		switch {
		case err == nil:
			if !warned.IsZero() {
				c.log.Info("the Schema Registry answers again")
			}
			return found, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case denials == mostDenials, why == refused && !c.proven, errors.Is(err, errTooLarge):
			return nil, err
		case why != unknown && time.Since(warned) > betweenWarnings:
			warned = time.Now()
			c.log.Warn("waiting for the Schema Registry", "path", path, "for", time.Since(began).Round(time.Second), "cause", err.Error())
		}
		if err := wire.Sleep(ctx, pause.Next()); err != nil {
			return nil, err
		}
	}
}

func (c *Client) askEach(ctx context.Context, path string) (*entry, failure, error) {
	lowest, faults := refused, []error{}
	for range c.config.URLs {
		found, why, err := c.ask(ctx, path)
		if err == nil {
			c.proven = true
			return found, why, nil
		}
		lowest, faults = min(lowest, why), append(faults, fmt.Errorf("the Schema Registry at %s %w", c.config.Address(c.server), err))
		c.server = (c.server + 1) % len(c.config.URLs)
	}
	return nil, lowest, errors.Join(faults...)
}

// ask repeats none of a refusal's text, which may echo the request and its credentials.
func (c *Client) ask(ctx context.Context, path string) (*entry, failure, error) {
	response, err := c.config.Get(ctx, c.server, path)
	if refusedByTLS(err) {
		return nil, refused, fmt.Errorf("cannot be reached by TLS: %s; check --registry-url, --registry-tls-ca and --registry-tls-cert", err.Error())
	} else if err != nil {
		return nil, away, fmt.Errorf("does not answer: %s", err.Error())
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxSchemaBytes+1))
	if err != nil {
		return nil, away, fmt.Errorf("broke off its answer: %s", err.Error())
	} else if len(body) > maxSchemaBytes {
		return nil, refused, fmt.Errorf("has it, but %w", errTooLarge)
	}
	var answer entry
	isJSON := json.Unmarshal(body, &answer) == nil
	status := fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch code := response.StatusCode; {
	case code == http.StatusOK && isJSON && answer.Schema != "":
		return &answer, away, nil
	case code == http.StatusNotFound && answer.ErrorCode/100 == http.StatusNotFound: // 40401 to 40403; a proxy's 404 has no such code
		return nil, unknown, errors.New("does not know it: check that --registry-url is the producer's registry, and that the schema was not deleted for good")
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return nil, away, fmt.Errorf("answers %s", status)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return nil, refused, fmt.Errorf("answers %s: check --registry-username and its password, or the token, and their right to read schemas", status)
	}
	return nil, refused, fmt.Errorf("answers %s, with no schema: check --registry-url", status)
}

func refusedByTLS(err error) bool {
	var alert *net.OpError
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch) ||
		errors.As(err, &alert) && alert.Op == "remote error"
}
