// Package simulation has only tests. They run the engine that ships, with its real lanes, decoder and encoder, in a
// seeded, single-threaded model of Kafka, the network and the members' I/O. Then they judge what the destinations
// hold by the contract.
//
// A seed chooses the input, the group's settings, and a weather: the faults that may strike until the storm ends.
//
//	go test . -run Contract -seeds 100000              many histories
//	go test . -run Contract -weather backfill,-pauses  only those with one trait, and without another
//	go test . -run Contract -first 17 -seeds 1 -trace  one history, event by event
//	go test . -run Broken -v                           each rule of the design broken once, and what that does
package simulation
