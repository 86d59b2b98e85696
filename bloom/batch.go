package bloom

// stride is how many keys' words are fetched ahead: enough to keep memory busy, and few enough
// that they are still in the nearest cache when used.
const stride = 128

// AddHashes is [Filter.AddHash] for each hash.
func (f *Filter) AddHashes(hashes []Hash) {
	for at := 0; at < len(hashes); at += stride {
		part := hashes[at:min(at+stride, len(hashes))]
		f.fetch(part, f.wordsPerKey)
		for _, h := range part {
			f.AddHash(h)
		}
	}
}

// TestHashes sets present[i] to TestHash(hashes[i]). It panics if present is shorter than hashes.
func (f *Filter) TestHashes(hashes []Hash, present []bool) {
	for at := 0; at < len(hashes); at += stride {
		part := hashes[at:min(at+stride, len(hashes))]
		f.fetch(part, 1) // the first word settles nearly every absent key
		for i, h := range part {
			present[at+i] = f.TestHash(h)
		}
	}
}

// TestAndAddHashes sets present[i] to TestAndAddHash(hashes[i]), in order, so a key's second copy
// in one batch is present. It panics if present is shorter than hashes.
func (f *Filter) TestAndAddHashes(hashes []Hash, present []bool) {
	for at := 0; at < len(hashes); at += stride {
		part := hashes[at:min(at+stride, len(hashes))]
		f.fetch(part, f.wordsPerKey)
		for i, h := range part {
			present[at+i] = f.TestAndAddHash(h)
		}
	}
}

// AddKeys is [Filter.AddHashes] for keys.
func (f *Filter) AddKeys(keys [][]byte) {
	var hashes [stride]Hash
	for at := 0; at < len(keys); at += stride {
		part := keys[at:min(at+stride, len(keys))]
		f.AddHashes(sumAll(&hashes, part))
	}
}

// TestKeys is [Filter.TestHashes] for keys.
func (f *Filter) TestKeys(keys [][]byte, present []bool) {
	var hashes [stride]Hash
	for at := 0; at < len(keys); at += stride {
		part := keys[at:min(at+stride, len(keys))]
		f.TestHashes(sumAll(&hashes, part), present[at:])
	}
}

// TestAndAddKeys is [Filter.TestAndAddHashes] for keys.
func (f *Filter) TestAndAddKeys(keys [][]byte, present []bool) {
	var hashes [stride]Hash
	for at := 0; at < len(keys); at += stride {
		part := keys[at:min(at+stride, len(keys))]
		f.TestAndAddHashes(sumAll(&hashes, part), present[at:])
	}
}

func sumAll(hashes *[stride]Hash, keys [][]byte) []Hash {
	for i, key := range keys {
		hashes[i] = Sum(0, key)
	}
	return hashes[:len(keys)]
}

// fetch pulls the first words of each key into the cache. Nothing depends on the loads, so the
// processor runs many at once, and the compiler keeps them because they are atomic.
func (f *Filter) fetch(hashes []Hash, words uint8) {
	for _, h := range hashes { // a loop of its own: the shorter it is, the more loads are under way
		f.word(h).Load()
	}
	for i := 0; words > 1 && i < len(hashes); i++ {
		h := hashes[i]
		for range words - 1 {
			h = h.next()
			f.word(h).Load()
		}
	}
}
