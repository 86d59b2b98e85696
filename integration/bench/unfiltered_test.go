package main

import (
	"testing"

	"github.com/kdedup/kdedup/integration/overlay"
)

func TestFilterOffFitsTheSource(t *testing.T) {
	if _, err := overlay.Write(t.TempDir(), filterOff("../..")...); err != nil {
		t.Error(err)
	}
}
