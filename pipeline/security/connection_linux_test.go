package security

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// dialPair returns both ends of a connection.
func dialPair(t *testing.T) (client *connection, broker net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	dialer, _ := NewDialer(Config{})
	conn, err := dialer.DialContext(t.Context(), "tcp", listener.Addr().String())
	if err == nil {
		broker, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), broker.Close() })
	return conn.(*connection), broker
}

func TestOnlyAnUnansweredRequestEndsInAReset(t *testing.T) {
	for answered, want := range map[bool]error{false: syscall.ECONNRESET, true: io.EOF} {
		client, broker := dialPair(t)
		one := []byte{1}
		_, _ = client.Write(one)
		_, _ = broker.Read(one)
		if answered {
			_, _ = broker.Write(one)
			_, _ = client.Read(one)
		}
		_ = client.Close()
		if _, err := broker.Read(one); !errors.Is(err, want) {
			t.Errorf("answered %v: the broker sees %v, want %v", answered, err, want)
		}
	}
}

func TestNoRequestBeginsOnAConnectionThatTheBrokerHasClosed(t *testing.T) {
	client, broker := dialPair(t)
	_ = broker.Close()
	_, _ = client.socket.Read(make([]byte, 1)) // which returns once the news has arrived
	if _, err := client.Write([]byte{1}); !errors.Is(err, ErrHungUp) {
		t.Fatal(err)
	}
}

func TestTheKernelGivesUpSending(t *testing.T) {
	client, _ := dialPair(t)
	var millis int
	err := control(client.socket, func(fd int) (err error) {
		millis, err = unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
		return err
	})
	if millis != 10_000 || err != nil {
		t.Fatalf("TCP_USER_TIMEOUT is %d, %v", millis, err)
	}
}
