//go:build !linux

package process

import "syscall"

// dieWithParent asks for nothing, since only Linux has a signal for it.
func dieWithParent() *syscall.SysProcAttr { return nil }
