// Package bloom remembers keys in fixed memory. "Absent" is always right; "present" is wrong at
// about the configured rate, and more often past capacity. Keys cannot be removed.
//
// Every method is safe for concurrent use and takes no lock, and adding or testing allocates nothing.
//
// # One word per key
//
// At rates of 0.5 % and above, all of a key's bits lie in one 64-bit word. A call then costs one
// cache miss, and one atomic OR both tests and sets: of several goroutines adding the same key
// with [Filter.TestAndAdd], at most one hears "absent". The price is memory: about 12 bits per key
// at 1 %, where a classic filter takes 9.6.
//
// Lower rates take several words per key (two down to 2.5e-5, four at 1e-9). Racing goroutines may
// then all hear "absent"; a call that starts after another has returned still hears "present".
//
// # Batches
//
// A filter larger than the processor's cache spends its time waiting for memory. The calls that
// take a slice overlap those waits, and answer as the same calls made one by one would.
//
// # Hashes
//
// The calls that take a key use Sum(0, key). Call [Sum] yourself to pick a seed, or to hash once
// for several filters. The hash is murmur3, in which collisions can be made on purpose whatever
// the seed: where keys may be hostile, confirm "present" against the keys themselves.
package bloom
