// A module of its own, so that the peer stays out of kdedup's go.mod.
module github.com/kdedup/kdedup/integration/bench/bloom

go 1.26.0

require (
	github.com/bits-and-blooms/bloom/v3 v3.7.2
	github.com/kdedup/kdedup v0.0.0
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/twmb/murmur3 v1.2.2 // indirect
)

replace github.com/kdedup/kdedup => ../../..
