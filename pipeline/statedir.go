package pipeline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/pipeline/internal/group"
)

// DeleteState deletes what a group's members have cached in stateDir, or in the default directory if that is empty.
func DeleteState(stateDir, name string) error {
	if err := group.CheckName(name); err != nil {
		return err
	}
	if stateDir == "" {
		var err error
		if stateDir, err = defaultStateDir(); err != nil {
			return nil //nolint:nilerr // with no default, no member can have used one
		}
	}
	members, _ := fs.Glob(os.DirFS(filepath.Join(stateDir, name)), "member-*") // the pattern is sound
	for _, member := range members {
		if err := os.RemoveAll(filepath.Join(stateDir, name, member)); err != nil {
			return err
		}
	}
	_ = os.Remove(filepath.Join(stateDir, name)) // stays if it holds anything else
	return nil
}

func defaultStateDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "kdedup"), err
}

func explainDisk(err error, stateDir string) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("the disk of the state directory %q is full: %w\n"+
			"nothing is lost: free some space, or give another --state-dir, and run again", stateDir, err)
	case errors.Is(err, checkpoint.ErrNewer):
		return fmt.Errorf("%w\nrun the newer kdedup that wrote it, or give another --state-dir", err)
	case errors.As(err, new(*fs.PathError)):
		return fmt.Errorf("cannot use the state directory: %w\ngive a --state-dir that this user can write", err)
	}
	return err
}
