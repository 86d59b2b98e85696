package security_test

import (
	"fmt"

	"github.com/kdedup/kdedup/pipeline/security"
)

func Example() {
	config := security.Config{SASL: security.ScramSHA512, Username: "kdedup"}
	fmt.Println(config.Check())

	config.Password = "correct horse"
	fmt.Println(config.Check(), config.Password)
	// Output:
	// --sasl scram-sha-512 needs --sasl-username, and --sasl-password-file or KDEDUP_SASL_PASSWORD
	// <nil> (secret)
}
