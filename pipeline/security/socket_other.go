//go:build !linux

package security

import "net"

// Only Linux has TCP_USER_TIMEOUT and POLLRDHUP.

func limitSending(*net.TCPConn) error { return nil }

func hungUp(*net.TCPConn) bool { return false }
