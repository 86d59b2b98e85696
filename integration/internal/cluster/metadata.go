package cluster

import "github.com/twmb/franz-go/pkg/kadm"

// Metadata returns the text that a group has committed with its offset in partition 0.
func (c *Client) Metadata(group, topic string) string {
	c.t.Helper()
	fetched, err := c.admin.FetchOffsets(c.context(), group)
	c.check(err, fetched.Error())
	return fetched[topic][0].Metadata
}

// SetMetadata changes that text for a stopped group, and keeps the offset.
func (c *Client) SetMetadata(group, topic, metadata string) {
	c.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: c.Committed(group, topic)[0], LeaderEpoch: -1, Metadata: metadata})
	c.check(c.admin.CommitAllOffsets(c.context(), group, offsets))
}
