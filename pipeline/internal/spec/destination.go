package spec

// Fate is what becomes of a record. The values are stored.
type Fate uint8

// The first three fates each have a destination topic, although only the output must exist.
const (
	Keep Fate = iota
	Drop
	DeadLetter
	// Pass is for a record that is skipped on request, or has vanished from the input.
	Pass
	// Done is for a record that an earlier plan has dealt with.
	Done

	// Destinations counts the fates that have one.
	Destinations = int(DeadLetter) + 1
)

// Limits holds the destinations by fate. One that is not in use has no name.
type Limits [Destinations]Destination

// Destination is a topic that records are copied to, and what it accepts.
type Destination struct {
	Topic      Topic
	Partitions int32
	// BatchBytes is its max.message.bytes.
	BatchBytes int
	// Compression is its compression.type. With any but "producer", the broker encodes batches again and measures those.
	Compression string
	// NeedsKeys says that it is compacted.
	NeedsKeys bool
	// Before and After are how far from the broker's clock a timestamp may be, in milliseconds.
	Before, After int64
	// Retention is the age in milliseconds at which it deletes records, or 0 if it never does.
	Retention int64
}

// Used reports whether the job has this destination.
func (d *Destination) Used() bool { return d.Topic.Name != "" }

// Reencodes reports whether a batch's size there may differ from its size as it is sent.
func (d *Destination) Reencodes() bool { return d.Compression != "" && d.Compression != "producer" }

// Sight is what a destination's partition holds from some offset to the end of its leader's log.
type Sight struct {
	End int64
	// Batches are in order. Offsets that have been deleted have none.
	Batches []Seen
}

// Seen is a batch, or several that follow each other in offset and in sequence.
type Seen struct {
	Span
	Producer int64
	Epoch    int16
	Sequence int32
}

// The headers that are added to a record which goes to the topic for duplicates or dead letters.
const (
	TopicHeader     = "kdedup.source.topic"
	PartitionHeader = "kdedup.source.partition"
	OffsetHeader    = "kdedup.source.offset"
	ReasonHeader    = "kdedup.reason"
	KeptHeader      = "kdedup.kept"
)
