package broker

import (
	"net/netip"
	"syscall"
	"testing"
)

// Unreachable returns a loopback address where no broker will answer. The port is bound, so that nobody else takes it
// during the test, and never listened on.
func Unreachable(t testing.TB) string {
	t.Helper()
	loopback := [4]byte{127, 0, 0, 1}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback}); err != nil {
		t.Fatal(err)
	}
	bound, err := syscall.Getsockname(socket)
	if err != nil {
		t.Fatal(err)
	}
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(bound.(*syscall.SockaddrInet4).Port)).String()
}
