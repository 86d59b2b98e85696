package pipeline

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

func (s *shelf) memberFile() string { return filepath.Join(s.dir, "member") }

// predecessor returns the member id of the last process that had this directory. That one is dead, as we hold its lock.
func (s *shelf) predecessor() string {
	const longest = 1000
	id, err := os.ReadFile(s.memberFile())
	if err != nil || len(id) > longest {
		return ""
	}
	return string(id)
}

func (s *shelf) noteMember(m wire.Member) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(s.memberFile(), []byte(m.ID), 0o600); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // someone is deleting the directory, which is allowed
}
