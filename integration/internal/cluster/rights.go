package cluster

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Right is one operation on a resource, in the words of Kafka's tools.
type Right struct {
	Operation, Resource, Name string
	Prefixed                  bool
}

// Allow gives a user rights, and waits until the broker enforces them.
func (c *Client) Allow(user string, rights ...Right) {
	c.t.Helper()
	for _, right := range rights {
		operation, err := kmsg.ParseACLOperation(right.Operation)
		c.check(err)
		acl := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if right.Prefixed {
			acl.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		map[string]func(...string) *kadm.ACLBuilder{"Topic": acl.Topics, "Group": acl.Groups, "TransactionalId": acl.TransactionalIDs}[right.Resource](right.Name)
		results, err := c.admin.CreateACLs(c.context(), acl)
		c.check(err)
		c.check(results[0].Err)
		await.Until(c.t, "the ACL", func() error {
			described, err := c.admin.DescribeACLs(c.context(), acl)
			if err == nil && len(described[0].Described) == 0 {
				err = errors.New("the broker does not list it")
			}
			return err
		})
	}
}

// SetPassword sets a user's password for SCRAM-SHA-512, or else SCRAM-SHA-256.
func (c *Client) SetPassword(user, password string, sha512 bool) {
	c.t.Helper()
	credential := kadm.UpsertSCRAM{User: user, Password: password, Mechanism: kadm.ScramSha256, Iterations: 4096}
	if sha512 {
		credential.Mechanism = kadm.ScramSha512
	}
	results, err := c.admin.AlterUserSCRAMs(c.context(), nil, []kadm.UpsertSCRAM{credential})
	c.check(err, results.Error())
}
