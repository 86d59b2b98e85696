package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set for a release, by -ldflags "-X main.version=v1.2.3".
var version string

// describeVersion falls back on what Go records: the module's tag, or a pseudo-version that names the commit.
func describeVersion() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return fmt.Sprintf("kdedup %s %s %s/%s", cmp.Or(version, recorded, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
