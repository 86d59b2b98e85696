// Package cluster is the tests' own view of Kafka, through franz-go. Its calls fail the test instead of returning errors.
package cluster

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Client serves one test.
type Client struct {
	t       await.T
	brokers []string
	client  *kgo.Client
	byName  *kgo.Client // fetches by a topic's name, since an old topic has no id
	admin   *kadm.Client
}

// Connect returns a client that lasts until the test ends.
func Connect(t await.T, brokers []string) *Client {
	t.Helper()
	c := &Client{t: t, brokers: brokers}
	c.client = c.connect()
	c.admin = kadm.NewClient(c.client)
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	c.byName = c.connect(kgo.MaxVersions(versions))
	return c
}

func (c *Client) connect(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	// Tests change topics and then look at once, so metadata must not be cached for long.
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.brokers...), kgo.MetadataMinAge(10*time.Millisecond))...)
	c.check(err)
	c.t.Cleanup(client.Close)
	return client
}

// context bounds one call. It does not derive from the test's, which ends before the clean-ups that need it.
func (c *Client) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), await.Patience)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *Client) check(errs ...error) {
	c.t.Helper()
	for _, err := range errs {
		if err != nil {
			c.t.Fatal(err)
		}
	}
}
