// Package overlay makes scratch builds: the go command's -overlay flag reads edited copies in place of source files.
// Tests break the product that way, so it needs no hooks for them.
package overlay

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Edit replaces the only occurrence of Old in File. With no Old, New is the whole of a file that it adds.
type Edit struct{ File, Old, New string }

// Write puts the edited files in dir, and returns the argument for -overlay.
// It fails if the source has moved from under an edit, which would otherwise leave the build sound.
func Write(dir string, edits ...Edit) (plan string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	copies := map[string]string{}
	for i, edit := range edits {
		path, err := filepath.Abs(edit.File)
		if err != nil {
			return "", err
		}
		latest, edited := copies[path]
		if !edited {
			latest = path
		}
		text, err := edit.apply(latest)
		if err != nil {
			return "", err
		}
		copies[path] = filepath.Join(dir, fmt.Sprintf("%d-%s", i, filepath.Base(path)))
		if err := os.WriteFile(copies[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": copies})
	if err != nil {
		return "", err
	}
	plan = filepath.Join(dir, "overlay.json")
	return plan, os.WriteFile(plan, text, 0o600)
}

func (e Edit) apply(path string) (string, error) {
	if e.Old == "" {
		return e.New, nil
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w; update the edit", err)
	}
	if count := strings.Count(string(source), e.Old); count != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once; update the edit", e.File, e.Old, count)
	}
	return strings.Replace(string(source), e.Old, e.New, 1), nil
}
