package script

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/sys/command"
	"github.com/ebroker-project/ebroker/providers"
)

// caller runs the scripts, and remembers what was amiss with replies that could be used.
type caller struct {
	Settings
	mu       sync.Mutex
	warnings map[string]*providers.Error
}

func (c *caller) warn(code, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.warnings == nil {
		c.warnings = map[string]*providers.Error{}
	}
	c.warnings[code] = &providers.Error{Class: providers.Transient, Code: code, Message: c.Redact(fmt.Sprintf(format, args...))}
}

// takeWarnings gives the last of each code since it was last called.
func (c *caller) takeWarnings() (list []*providers.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.warnings {
		list = append(list, e)
	}
	clear(c.warnings)
	if c.templatesErr != nil {
		list = append(list, c.templatesErr)
	}
	return list
}

// call runs a script. One that was killed, or whose reply cannot be read, may
// have done anything, and so its error is Transient.
func call[Reply, Input any](ctx context.Context, c *caller, op scriptproto.Operation, input Input) (reply Reply, _ *providers.Error) {
	text, _ := json.Marshal(input) // strings and numbers always marshal
	output, err := c.run(ctx, op, text)
	object, noise := scriptproto.Extract(output)
	outcome, _ := scriptproto.Decode[scriptproto.Outcome](object) // with none, the noise must explain
	noise = c.Redact(noise)

	exit, _ := errors.AsType[*command.Error](err)
	switch {
	case exit != nil && exit.ExitCode > 0 && exit.ExitCode < killedInShell:
		return reply, c.refusal(op, cmp.Or(outcome.Message, outcome.Error, excerpt(noise), strings.TrimSpace(exit.Stderr), exit.Err.Error()))
	case errors.Is(err, errNotRun):
		return reply, &providers.Error{Class: providers.Auth, Code: codeUnusable, Message: err.Error()}
	case err != nil:
		return reply, &providers.Error{Class: providers.Transient, Code: "ScriptFailed", Message: c.Redact(err.Error()), Err: err}
	case object == nil:
		return reply, unreadable(op, fmt.Sprintf("it printed no JSON object, only %q", excerpt(noise)))
	}
	reply, err = scriptproto.Decode[Reply](object)
	if err != nil {
		return reply, unreadable(op, c.Redact(err.Error()))
	}
	if noise != "" {
		c.warn("ScriptNoise", "%s printed %q around its reply, which was used; have it print the JSON alone", op.Script(), excerpt(noise))
	}
	return reply, nil
}

// codeUnusable is the code of a script that could not be started.
const codeUnusable = "ScriptUnusable"

// killedInShell is the least status by which a shell says that its child was killed.
const killedInShell = 128

// refusal is the error for a script that reports its own failure. For a launch, a
// message with no known code is a BadTemplate error, which holds the template.
func (c *caller) refusal(op scriptproto.Operation, message string) *providers.Error {
	otherwise := providers.Transient
	if op == scriptproto.RequestMachines {
		otherwise = providers.BadTemplate
	}
	e := c.classify(message, otherwise)
	e.Message = op.Script() + ": " + strings.Join(strings.Fields(e.Message), " ")
	return e
}

// classify reads a script's own words. Nothing is known of what its templates
// have in common, so a shortage is the launch's template's own.
func (c *caller) classify(message string, otherwise providers.Class) *providers.Error {
	e := scriptproto.Classify(c.Redact(message), otherwise)
	e.Own = e.Class.IsShortage()
	return e
}

func unreadable(op scriptproto.Operation, why string) *providers.Error {
	return &providers.Error{Class: providers.Transient, Code: "ReplyUnreadable", Message: "the reply of " + op.Script() + " cannot be read: " + why}
}

// excerpt is the end of some output, which is where a stack trace has its cause.
func excerpt(output string) string {
	const most = 300
	if len(output) > most {
		return "..." + strings.ToValidUTF8(output[len(output)-most:], "")
	}
	return output
}

// maxOutput leaves 640 bytes for each of 100,000 machines in one reply.
const maxOutput = 64 << 20

var errNotRun = errors.New("the script cannot be run")

func (c *caller) run(ctx context.Context, op scriptproto.Operation, input []byte) ([]byte, error) {
	if c.Execute != nil {
		return c.Execute(ctx, op, input)
	}
	script, file := filepath.Join(c.ScriptDir, op.Script()), filepath.Join(c.DataDir, "ebroker-input.json")
	if _, err := exec.LookPath(script); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotRun, err)
	}
	// A script that has outlived an earlier daemon may still be reading the last.
	_ = os.Remove(file)
	if err := os.WriteFile(file, input, 0o600); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotRun, err)
	}
	return command.Command{Path: script, Args: []string{"-f", file}, Dir: c.DataDir, Env: c.Environment(), Timeout: c.Timeout, MaxOutput: maxOutput}.Output(ctx)
}

func writable(dir string) bool {
	const write = 2
	return syscall.Access(dir, write) == nil
}
