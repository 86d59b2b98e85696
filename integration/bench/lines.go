package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"os"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

var digestSeed = maphash.MakeSeed()

// digest stands for a run of lines.
type digest struct {
	lines             int
	inOrder, anyOrder uint64
}

func (d *digest) add(line []byte) {
	hash := maphash.Bytes(digestSeed, line)
	d.lines++
	d.inOrder = maphash.Comparable(digestSeed, [2]uint64{d.inOrder, hash})
	d.anyOrder += hash
}

// linesFile is a JSON Lines file, and what is left of it without the duplicates.
type linesFile struct {
	path   string
	firsts digest
}

// writeLines writes events until there are at least size bytes.
func writeLines(path string, spec workload.Spec, size int) (linesFile, error) {
	written := linesFile{path: path}
	file, err := os.Create(path)
	if err != nil {
		return written, err
	}
	out := bufio.NewWriterSize(file, mebibyte)
	var line []byte
	for value, first := range spec.Values() {
		if size <= 0 {
			break
		}
		line = append(append(line[:0], value...), '\n')
		_, _ = out.Write(line) // Flush reports it
		if size -= len(line); first {
			written.firsts.add(line)
		}
	}
	return written, errors.Join(out.Flush(), file.Close())
}

// check requires an output to be the first line with each id, byte for byte.
func (f linesFile) check(output string, anyOrder bool) error {
	text, err := os.ReadFile(output)
	if err != nil {
		return err
	}
	var got digest
	for line := range bytes.Lines(text) {
		got.add(line)
	}
	switch {
	case got.lines != f.firsts.lines:
		return fmt.Errorf("the output has %d lines, want %d", got.lines, f.firsts.lines)
	case got.anyOrder != f.firsts.anyOrder:
		return errors.New("the output's lines differ from the input's")
	case !anyOrder && got.inOrder != f.firsts.inOrder:
		return errors.New("the output's lines are out of order")
	}
	return nil
}
