package replica

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

func (s *Set) memberFile() string { return filepath.Join(s.dir, "member") }

// Predecessor returns the member id of the last process that had this directory, if that is known.
// That process is dead, as we hold its lock.
func (s *Set) Predecessor() string {
	const longest = 1000
	id, err := os.ReadFile(s.memberFile())
	if err != nil || len(id) > longest {
		return ""
	}
	return string(id)
}

// NoteMember keeps this process's member id for its successor.
func (s *Set) NoteMember(id string) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(s.memberFile(), []byte(id), 0o600); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // someone is deleting the directory, which is allowed
}
