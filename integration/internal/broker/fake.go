package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

type fake struct {
	cluster *kfake.Cluster // nil while halted
	addr    string
	dir     string
}

// StartFake runs kfake in this process.
func StartFake(ctx context.Context) (Broker, error) {
	dir, err := os.MkdirTemp("", "kfake")
	if err != nil {
		return nil, err
	}
	f := &fake{addr: "127.0.0.1:0", dir: dir}
	if err := f.Resume(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *fake) Addr() string { return f.addr }

func (f *fake) Halt(context.Context) error {
	if f.cluster != nil {
		f.cluster.Close()
		f.cluster = nil
	}
	return nil
}

func (f *fake) Resume(context.Context) (err error) {
	f.cluster, err = fakekafka.Start(
		kfake.NumBrokers(1),
		kfake.DataDir(f.dir),
		kfake.GroupMinSessionTimeout(minSessionTimeout),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, f.addr) }),
	)
	if err != nil {
		return fmt.Errorf("start kfake: %w", err)
	}
	f.addr = f.cluster.ListenAddrs()[0]
	return nil
}

func (f *fake) Close() error {
	return errors.Join(f.Halt(context.Background()), os.RemoveAll(f.dir))
}
