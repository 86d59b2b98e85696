// Package simulation has only tests. They run real lanes, claims and answers in a seeded, single-threaded model
// of Kafka and of a group's members, under every fault that the design allows for, and judge the output by the contract.
package simulation
