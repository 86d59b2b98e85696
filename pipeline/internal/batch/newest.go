package batch

// Newest is the highest timestamp of the batch's records, by which Kafka's retention goes.
func (b Batch) Newest() int64 { return int64(big.Uint64(b[atMaxTime:])) }
