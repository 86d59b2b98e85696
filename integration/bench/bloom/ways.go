package main

import (
	"sync"

	peer "github.com/bits-and-blooms/bloom/v3"

	"github.com/kdedup/kdedup/bloom"
)

// filter takes many ids a call, so that each way has its own loop and no id pays for an indirect call.
type filter struct {
	testAndAdd func(ids [][]byte, present []bool)
	test       func(id []byte) bool
}

// A way is one filter, called in one manner.
type way struct {
	name       string
	goroutines int
	newFilter  func(capacity int) (filter, error)
}

// The first is the one that the others are compared with.
var ways = []way{
	{"bits-and-blooms", 1, peerAlone},
	{"bits-and-blooms, behind a mutex", 2, peerShared},
	{"bits-and-blooms, behind a mutex", 4, peerShared},
	{"bloom, one at a time", 1, oneAtATime},
	{"bloom, one at a time", 2, oneAtATime},
	{"bloom, one at a time", 4, oneAtATime},
	{"bloom, in batches", 1, inBatches},
	{"bloom, in batches", 2, inBatches},
	{"bloom, in batches", 4, inBatches},
}

func peerAlone(capacity int) (filter, error) {
	f := peer.NewWithEstimates(uint(capacity), rate)
	return filter{test: f.Test, testAndAdd: func(ids [][]byte, present []bool) {
		for i, id := range ids {
			present[i] = f.TestAndAdd(id)
		}
	}}, nil
}

// peerShared adds a lock, since the peer is not safe for concurrent use.
func peerShared(capacity int) (filter, error) {
	f := peer.NewWithEstimates(uint(capacity), rate)
	var mu sync.Mutex
	return filter{test: f.Test, testAndAdd: func(ids [][]byte, present []bool) {
		for i, id := range ids {
			mu.Lock()
			present[i] = f.TestAndAdd(id)
			mu.Unlock()
		}
	}}, nil
}

func oneAtATime(capacity int) (filter, error) {
	f, err := bloom.New(uint64(capacity), rate)
	return filter{test: f.Test, testAndAdd: func(ids [][]byte, present []bool) {
		for i, id := range ids {
			present[i] = f.TestAndAdd(id)
		}
	}}, err
}

func inBatches(capacity int) (filter, error) {
	f, err := bloom.New(uint64(capacity), rate)
	return filter{test: f.Test, testAndAdd: func(ids [][]byte, present []bool) {
		for at := 0; at < len(ids); at += batchSize {
			f.TestAndAddKeys(ids[at:min(at+batchSize, len(ids))], present[at:])
		}
	}}, err
}
