package wire

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicNames lists, in order, the topics that this principal may describe.
func (c *Client) TopicNames(ctx context.Context) (names []string, err error) {
	ask := func(ctx context.Context, address string) error {
		response, err := send[*kmsg.MetadataResponse](ctx, c, address, kmsg.NewPtrMetadataRequest())
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			names = append(names, valueOf(topic.Topic))
		}
		return nil
	}
	err = c.retry(ctx, task{kmsg.Metadata, "list topics"}, worthRepeating, func() error { return c.atAnyBroker(ctx, ask) })
	slices.Sort(names)
	return names, err
}
