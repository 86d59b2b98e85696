package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kdedup/kdedup/dedup/jsonl"
)

// filterInputs checks every file before the first is read, so that a misspelt name costs no output.
func filterInputs(names []string, layout jsonl.Layout, con *console) ([]jsonl.Input, error) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	stdin, _ := con.in.(*os.File)
	stdout, _ := con.out.(*os.File)
	output := regularFile(stdout)
	inputs := make([]jsonl.Input, len(names))
	for i, name := range names {
		var info os.FileInfo
		if name == "-" {
			info = regularFile(stdin)
			inputs[i] = jsonl.Input{Name: "stdin", Open: func() (io.ReadCloser, error) { return io.NopCloser(con.in), nil }}
		} else {
			var err error
			if info, err = os.Stat(name); err != nil {
				return nil, fmt.Errorf("read %s: %w", name, errors.Unwrap(err))
			}
			if info.IsDir() {
				return nil, fmt.Errorf("%s is a directory; name the files in it", name)
			}
			inputs[i] = jsonl.Input{Name: name, Open: func() (io.ReadCloser, error) { return os.Open(name) }}
		}
		inputs[i].Layout = layout
		if os.SameFile(info, output) {
			return nil, fmt.Errorf("%s is also the output; write to another file", inputs[i].Name)
		}
	}
	return inputs, nil
}

// regularFile describes the file behind a standard stream, or is nil for a pipe, a terminal or no file.
func regularFile(stream *os.File) os.FileInfo {
	if info, err := stream.Stat(); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}
