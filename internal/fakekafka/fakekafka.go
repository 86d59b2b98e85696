// Package fakekafka starts franz-go's in-memory imitation of a broker, for the demo and for tests.
package fakekafka

import (
	"math"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Start is [kfake.NewCluster], with only its partitions' limits bounding a fetch. When kfake cuts a response at the
// limit of the whole, it leaves out the last partition's aborted transactions, whose records then pass for committed.
func Start(options ...kfake.Opt) (*kfake.Cluster, error) {
	cluster, err := kfake.NewCluster(options...)
	if err != nil {
		return nil, err
	}
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if fetch, ok := request.(*kmsg.FetchRequest); ok {
			fetch.MaxBytes = math.MaxInt32
		}
		return nil, nil, false
	})
	return cluster, nil
}
