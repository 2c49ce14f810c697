package sim

import (
	"os"
	"strings"
)

// Accounts is a front end that can serve several accounts at one address.
type Accounts interface {
	// AddAccount serves c as a further account, project or subscription. No
	// account's credentials see another's machines. The replacer turns the text
	// of the first account's credentials file into the new one's.
	AddAccount(c *Cloud) *strings.Replacer
}

// SwapCredentials rewrites a credentials file, and returns a function that puts
// it back. No reader sees the file half written.
func SwapCredentials(file string, other *strings.Replacer) (restore func() error, err error) {
	own, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	write := func(text string) error {
		if err := os.WriteFile(file+".new", []byte(text), 0o600); err != nil {
			return err
		}
		return os.Rename(file+".new", file)
	}
	return func() error { return write(string(own)) }, write(other.Replace(string(own)))
}
