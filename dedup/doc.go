// Package dedup tells new events from repeated ones, exactly, for more ids than fit in memory.
//
// A [Rule] gives a record its [ID]. A [Store] remembers the ids that it has kept: a Bloom filter clears the surely
// new ones, and the rest are compared byte for byte with what is on disk. That costs about 2 bytes of heap per id,
// and under 40 bytes of disk per UUID.
//
// A [SchemaRule] also reads Avro and Protobuf, with schemas that the caller finds.
//
// The package has no clock and knows nothing of Kafka. Times are milliseconds, and are always arguments.
//
// # Transactions
//
// Decisions count at once, but are provisional until [Store.Commit]; [Store.Rollback] undoes them. To tie them to
// another system's transaction, call [Store.Prepare], write what it returns there, and commit once that has.
// Deciding may go on meanwhile. What Prepare returned rebuilds the store through [Store.Replay], from nothing or
// from a [Store.Checkpoint].
package dedup
