package checkpoint

import (
	"errors"
	"io"
	"os"
)

// disk is what Write needs of a file system, so that tests can fail each step and then crash.
type disk interface {
	List(dir string) (names []string, err error)
	CreateTemp(dir, prefix string) (file, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(dir string) error
}

type file interface {
	io.WriteCloser
	Name() string
	Sync() error
}

type osDisk struct{}

func (osDisk) List(dir string) ([]string, error) {
	d, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	names, err := d.Readdirnames(0)
	return names, errors.Join(err, d.Close())
}

func (osDisk) CreateTemp(dir, prefix string) (file, error) { return os.CreateTemp(dir, prefix+"*") }
func (osDisk) Rename(from, to string) error                { return os.Rename(from, to) }
func (osDisk) Remove(path string) error                    { return os.Remove(path) }

func (osDisk) SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
