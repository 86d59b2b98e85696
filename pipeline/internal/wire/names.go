package wire

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
)

// LongestTopic is the length of the longest name that Kafka allows a topic.
const LongestTopic = 249

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName refuses what cannot be, or begin, a topic's name. flag is where the name came from.
func CheckName(flag, name string, longest int) error {
	if !legalName.MatchString(name) || len(name) > longest || name == "." || name == ".." {
		return fmt.Errorf("%s is %q, want 1 to %d letters, digits, '.', '_' or '-'", flag, name, longest)
	}
	return nil
}

// CheckBrokers refuses a list that is not of addresses.
func CheckBrokers(brokers []string) (faults error) {
	if len(brokers) == 0 {
		return errors.New("--brokers is empty: give HOST:PORT of one broker or more")
	}
	for _, broker := range brokers {
		host, port, _ := net.SplitHostPort(broker)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			faults = errors.Join(faults, fmt.Errorf("--brokers has %q, want HOST:PORT such as localhost:9092", broker))
		}
	}
	return faults
}
