// Package admin carries out ebadmin's commands: it asks the daemon, and prints
// the answer for people or as JSON.
package admin

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// Console joins a daemon to a terminal.
type Console struct {
	Daemon *api.Client
	// Stdout gets the answer, and Stderr remarks on it.
	Stdout, Stderr io.Writer
	// CSV is for the commands that offer it.
	JSON, CSV bool
	// Unasked says that Daemon is a dry run, and that the user meant the real one.
	Unasked bool
}

const dryRunNotice = "This is a dry run: it launches and returns nothing, and no order reaches the real daemon."

// remarkOnDryRun is for an answer whose form has no room to say so.
func (c Console) remarkOnDryRun() {
	if c.Daemon.DryRun() {
		c.remark(dryRunNotice)
	}
}

// remark prints a line that is no part of the answer.
func (c Console) remark(format string, args ...any) {
	fmt.Fprintln(c.Stderr, table.Text(fmt.Sprintf(format, args...)))
}

// show prints a reply as JSON, or as the page that describe writes.
func show[Reply any](c Console, reply Reply, describe func(*page, Reply)) error {
	if c.JSON {
		return table.JSON(c.Stdout, reply)
	}
	var p page
	if c.Daemon.DryRun() {
		p.line(dryRunNotice)
	}
	describe(&p, reply)
	_, err := io.WriteString(c.Stdout, p.text.String())
	return err
}

// page is text for people. Nothing that is put on it can forge a line or steer
// the terminal.
type page struct{ text strings.Builder }

func (p *page) line(format string, args ...any) {
	p.text.WriteString(table.Text(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) table(t *table.Table) {
	_ = t.Write(&p.text) // a Builder never fails
}

// section adds a table under a title, unless it has no rows.
func (p *page) section(title string, t *table.Table) {
	if t.Len() > 0 {
		p.line("")
		p.line("%s", title)
		p.table(t)
	}
}

// count reads as in "1 host" and "2 hosts".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	var joined string
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += separator
		}
		joined += part
	}
	return joined
}

// when gives text where a condition holds, and otherwise nothing.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func number(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}
