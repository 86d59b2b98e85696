package security

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

func limitSending(socket *net.TCPConn) error {
	return control(socket, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(SendTimeout.Milliseconds()))
	})
}

// hungUp reports whether the peer has closed or reset the connection. It does not wait.
func hungUp(socket *net.TCPConn) bool {
	polled := []unix.PollFd{{Events: unix.POLLRDHUP}}
	err := control(socket, func(fd int) error {
		polled[0].Fd = int32(fd)
		_, err := unix.Poll(polled, 0)
		return err
	})
	return err == nil && polled[0].Revents != 0
}

func control(socket *net.TCPConn, use func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}
