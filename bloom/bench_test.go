package bloom

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
)

// Ten million keys make the filter larger than most caches. Times are per key, hashing included.
const benchKeys = 10_000_000

// keyBatch is a batch of 36-byte keys, renumbered in place.
type keyBatch [][]byte

func newKeyBatch() keyBatch {
	keys := make(keyBatch, 1000)
	for i := range keys {
		keys[i] = []byte("3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c")
	}
	return keys
}

func (keys keyBatch) from(n int) keyBatch {
	for i, key := range keys {
		binary.LittleEndian.PutUint64(key, uint64(n+i))
	}
	return keys
}

func BenchmarkTestAndAdd(b *testing.B) {
	for _, rate := range []float64{0.01, 1e-9} {
		run := func(name string, call func(f *Filter, keys keyBatch, present []bool)) {
			b.Run(fmt.Sprint(name, "/", rate), func(b *testing.B) {
				var f *Filter
				keys := newKeyBatch()
				present := make([]bool, len(keys))
				for n := 0; n < b.N; n += len(keys) {
					if n%benchKeys == 0 { // start again, so that the keys stay new
						f = mustNew(b, benchKeys, rate)
					}
					call(f, keys.from(n), present)
				}
			})
		}
		run("single", func(f *Filter, keys keyBatch, present []bool) {
			for i, key := range keys {
				present[i] = f.TestAndAdd(key)
			}
		})
		run("batch", func(f *Filter, keys keyBatch, present []bool) { f.TestAndAddKeys(keys, present) })
	}
}

// Run it with -cpu 1,2,… and -benchtime 10000000x, which fills the filter once.
func BenchmarkTestAndAddParallel(b *testing.B) {
	f := mustNew(b, benchKeys, 0.01)
	var goroutines atomic.Uint64
	b.RunParallel(func(pb *testing.PB) {
		key := newKeyBatch()[0]
		for n := goroutines.Add(1) << 40; pb.Next(); n++ {
			binary.LittleEndian.PutUint64(key, n)
			f.TestAndAdd(key)
		}
	})
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		mustNew(b, 1, 0.01)
	}
}

func BenchmarkWriteTo(b *testing.B) {
	f := mustNew(b, benchKeys, 0.01)
	b.SetBytes(int64(f.Size()))
	for b.Loop() {
		if _, err := f.WriteTo(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	file := encoded(b, mustNew(b, benchKeys, 0.01))
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		if _, err := Read(bytes.NewReader(file)); err != nil {
			b.Fatal(err)
		}
	}
}
