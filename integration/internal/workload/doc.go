// Package workload sends seeded JSON events with duplicates to a topic, and
// checks a deduplicated copy of that topic against the contract. It shares no
// code with the product, not even the Kafka client.
//
//	w, err := workload.Open(ctx, brokers, "in", workload.Spec{Seed: 1, Partitions: 8, Duplicates: 0.1})
//	defer w.Close()
//	err = w.Send(ctx, 100_000)      // a slice, as fast as Kafka takes it
//	stop := w.Flow(ctx, 5000)       // 5,000 records/s while members run and fail
//	err = stop()
//	err = w.Resend(ctx, 0, 1000)    // the first thousand again, with later timestamps
//	// … wait until the group has committed the whole input …
//	report, err := w.Check(ctx, "out", workload.Rules{Scope: workload.TopicScope, Window: 24 * time.Hour})
//	err = report.Err()              // nil only if there is no fault of any kind
//
// # Records
//
// An event is a JSON object whose first member, "id", is a UUID. The id is also
// the record's key and its header "id", so json:id, key, header:id and value all
// name the same events. A copy repeats the key, value and id header of its
// original exactly. A [Spec] can add tombstones, records with no id and oversized ones.
//
// Every record, copies too, takes the next sequence number, from 0. The header
// "seq" holds it, and the timestamp is Start + seq × Step. A record is a function
// of the [Spec], the calls made and its sequence number, so nothing that was sent
// is stored: [Workload.Check] makes each record again, and needs under 5 bytes
// per record.
//
// # Limits
//
// The workload must be its topic's only writer. It sends no timestamps out of
// order, so a duplicate that is forwarded as late counts as repeated. The checker
// does not know the input's offsets, so it does not judge the headers that name them.
//
// Under the race detector a million records take about a minute of CPU to send
// and check, much of it in lz4. [Snappy] nearly halves that.
//
// A transaction that Kafka fails is settled by a new producer, and counts as it
// turned out. Calls that send must not overlap, and after one fails the workload
// cannot be checked. [Workload.Sent] and [Workload.Record] are safe at any time.
package workload
