package proxy

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Exchange is a request, and later its response.
type Exchange struct {
	request, response []byte // with their lengths
}

// Topic is both ways in which a request can name a topic.
type Topic struct {
	Name string
	ID   [16]byte
}

func (t Topic) is(name string, id [16]byte) bool { return name == t.Name || (name == "" && id == t.ID) }

// Key is the kind of the request.
func (x *Exchange) Key() kmsg.Key { return kmsg.Key(binary.BigEndian.Uint16(x.request[4:])) }

// Names reports whether the request is a Produce, Fetch or OffsetForLeaderEpoch for a topic.
func (x *Exchange) Names(topic Topic) bool {
	switch request := x.decode().(type) {
	case *kmsg.ProduceRequest:
		return slices.ContainsFunc(request.Topics, func(t kmsg.ProduceRequestTopic) bool { return topic.is(t.Topic, t.TopicID) })
	case *kmsg.FetchRequest:
		return slices.ContainsFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return topic.is(t.Topic, t.TopicID) })
	case *kmsg.OffsetForLeaderEpochRequest:
		return slices.ContainsFunc(request.Topics, func(t kmsg.OffsetForLeaderEpochRequestTopic) bool { return t.Topic == topic.Name })
	}
	return false
}

// LargestBatch is the most bytes that the request produces to one partition of a topic.
func (x *Exchange) LargestBatch(topic Topic) (size int) {
	request, ok := x.decode().(*kmsg.ProduceRequest)
	if !ok {
		return 0
	}
	for _, t := range request.Topics {
		for _, partition := range t.Partitions {
			if topic.is(t.Topic, t.TopicID) {
				size = max(size, len(partition.Records))
			}
		}
	}
	return size
}

// decode returns nil for a request that it cannot read.
func (x *Exchange) decode() kmsg.Request {
	request := x.Key().Request()
	if request == nil {
		return nil
	}
	header := kbin.Reader{Src: x.request[6:]}
	request.SetVersion(header.Int16())
	header.Int32()          // the correlation id
	header.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if request.ReadFrom(header.Src) != nil {
		return nil
	}
	return request
}
