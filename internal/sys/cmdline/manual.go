//go:build manual

package cmdline

import (
	"fmt"
	"strings"

	docs "github.com/urfave/cli-docs/v3"
	"github.com/urfave/cli/v3"
)

// Built with the tag "manual", a program prints its man page and does nothing
// else. That keeps the Markdown renderer out of the programs that are shipped.
func init() { replaceRun = printManual }

const seeAlso = `
# SEE ALSO

**ebrokerd**(8), **ebadmin**(8), **ebnode**(8), and the manual in */usr/share/doc/ebroker*.
`

func printManual(root *cli.Command) error {
	showArguments(root.Name, root.Commands)
	docs.MarkdownDocTemplate += seeAlso
	page, err := docs.ToMan(root)
	if err == nil {
		_, err = fmt.Print(page)
	}
	return err
}

// showArguments gives each command a synopsis, since cli-docs leaves out ArgsUsage.
func showArguments(parent string, commands []*cli.Command) {
	for _, cmd := range commands {
		name := parent + " " + cmd.Name
		showArguments(name, cmd.Commands)
		if len(cmd.Commands) == 0 && cmd.UsageText == "" {
			cmd.UsageText = strings.TrimSpace(name + " [OPTIONS] " + cmd.ArgsUsage)
		}
	}
}
