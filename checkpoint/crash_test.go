package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"testing"
)

var errInjected = errors.New("injected fault")

// fakeDisk is one directory that forgets what was not synced. Its operation number failAt fails,
// and so do all later ones if it stays down.
type fakeDisk struct {
	names, syncedNames map[string]*fakeFile
	ops, failAt        int
	staysDown          bool
}

type fakeFile struct {
	disk         *fakeDisk
	name         string
	data, synced []byte
}

func (d *fakeDisk) do(op func()) error {
	if d.ops++; d.ops == d.failAt || d.staysDown && d.ops > d.failAt {
		return errInjected
	}
	op()
	return nil
}

func (d *fakeDisk) List(string) (names []string, err error) {
	err = d.do(func() { names = slices.Collect(maps.Keys(d.names)) })
	return names, err
}

func (d *fakeDisk) CreateTemp(_, prefix string) (file, error) {
	f := &fakeFile{disk: d, name: prefix + "1"}
	return f, d.do(func() { d.names[f.name] = f })
}

func (d *fakeDisk) Rename(from, to string) error {
	return d.do(func() { d.names[to] = d.names[from]; delete(d.names, from) })
}

func (d *fakeDisk) Remove(path string) error {
	if d.names[path] == nil {
		return fs.ErrNotExist
	}
	return d.do(func() { delete(d.names, path) })
}

func (d *fakeDisk) SyncDir(string) error { return d.do(func() { d.syncedNames = maps.Clone(d.names) }) }

func (f *fakeFile) Name() string { return f.name }
func (f *fakeFile) Close() error { return f.disk.do(func() {}) }
func (f *fakeFile) Sync() error  { return f.disk.do(func() { f.synced = f.data }) }

func (f *fakeFile) Write(p []byte) (int, error) {
	n := len(p) / 2
	err := f.disk.do(func() { n = len(p) })
	f.data = append(f.data, p[:n]...)
	return n, err
}

func TestFailEveryStepThenCrash(t *testing.T) {
	old, next := []byte("old"), randomBytes(2*maxPayload+1)
	careless := func(w io.Writer) error { _ = writing(next)(w); return nil }
	for _, staysDown := range []bool{false, true} {
		for failAt := 1; ; failAt++ {
			d := &fakeDisk{names: map[string]*fakeFile{"state": {synced: encoded(t, old)}}, failAt: failAt, staysDown: staysDown}
			d.syncedNames = maps.Clone(d.names)
			err := write(d, "state", testFormat, careless)
			if failed := d.ops >= failAt; failed != errors.Is(err, errInjected) {
				t.Fatalf("step %d of %d failed, and Write returned %v", failAt, d.ops, err)
			}
			if !staysDown && len(d.names) != 1 {
				t.Errorf("step %d failed and left %v", failAt, slices.Collect(maps.Keys(d.names)))
			}
			// A directory may reach the disk whether or not it was synced.
			for _, afterCrash := range []map[string]*fakeFile{d.syncedNames, d.names} {
				var got []byte
				if err := decode(bytes.NewReader(afterCrash["state"].synced), testFormat, collecting(&got)); err != nil {
					t.Fatalf("step %d failed, and after a crash: %v", failAt, err)
				}
				if !bytes.Equal(got, next) && (err == nil || !bytes.Equal(got, old)) {
					t.Fatalf("step %d: Write returned %v, and after a crash the file holds %d bytes", failAt, err, len(got))
				}
			}
			if err == nil {
				break
			}
		}
	}
}
