package group

// The headers that a group adds to a record which it sets aside, as a duplicate or a dead letter.
const (
	TopicHeader     = "kdedup.source.topic"
	PartitionHeader = "kdedup.source.partition"
	OffsetHeader    = "kdedup.source.offset"
	ReasonHeader    = "kdedup.reason"
	KeptHeader      = "kdedup.kept"
)
