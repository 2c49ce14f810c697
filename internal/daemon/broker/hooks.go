package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/sys/bounded"
	"github.com/ebroker-project/ebroker/internal/sys/command"
)

const (
	// delayOnReturn is how long a host whose hook failed is kept, unless the hook says.
	delayOnReturn = 20 * time.Minute
	// policyLimit is short, since a template's launches wait for the script.
	policyLimit = 30 * time.Second
)

// runHooks starts a worker for each of the site's scripts that is due.
func (t *term) runHooks(ctx context.Context, calls fleet.Calls) {
	env := func(provider string) []string {
		return []string{"PROVIDER_NAME=" + provider, "LSF_ENVDIR=" + t.setup.cfg.Dir}
	}
	for _, call := range calls.Hook {
		env := env(call.Provider)
		t.work(ctx, 0, func(ctx context.Context) core.Event {
			var failures []fleet.HookFailure
			if t.rehearsal == nil {
				failures = runHook(ctx, call, env)
			} else {
				for _, h := range call.Hosts {
					t.rehearsal.say("run the "+string(call.Stage)+" script for", h.Name, h.Instance.ID)
				}
			}
			return core.Hooked{Call: call, Failures: failures}
		})
	}
	for _, call := range calls.Permit {
		env := env(call.Provider)
		t.work(ctx, 0, func(ctx context.Context) core.Event {
			hosts, err := call.Demand, error(nil)
			if t.rehearsal == nil {
				hosts, err = askPolicy(ctx, call, env)
			}
			return core.Permitted{Call: call, Hosts: hosts, Err: err}
		})
	}
}

// hookMachine is a host in a hook's input.
type hookMachine struct {
	Name          string `json:"name"`
	ID            string `json:"machineId"`
	Address       string `json:"privateIpAddress"`
	PublicAddress string `json:"publicIpAddress"`
	Account       string `json:"rc_account"`
	Template      string `json:"templateId"`
}

// hookResult is an entry of a hook's output or, for its delay, the whole of it.
type hookResult struct {
	Name     string       `json:"name"`
	ID       string       `json:"machineId"`
	Result   string       `json:"result"`
	Message  string       `json:"message"`
	Delay    string       `json:"delayOnReturn"`
	Machines []hookResult `json:"machines"`
}

// emptyResults has its bracket on a line of its own, because IBM's sample hook
// inserts its results before that line, with no commas between them.
const emptyResults = "{\"machines\": [\n]\n}\n"

// runHook takes a host that the output leaves out to have fared as the script did.
func runHook(ctx context.Context, call fleet.HookCall, env []string) (failures []fleet.HookFailure) {
	var input struct {
		Machines []hookMachine `json:"machines"`
	}
	for _, h := range call.Hosts {
		input.Machines = append(input.Machines, hookMachine{h.Name, h.Instance.ID, h.Instance.Address, h.Instance.PublicAddress, h.Account, h.TemplateID})
	}
	var whole hookResult
	err := withInput(input, func(file string, _ []byte) error {
		output := filepath.Join(filepath.Dir(file), "output.json")
		if err := os.WriteFile(output, []byte(emptyResults), 0o600); err != nil {
			return err
		}
		err := command.Command{Path: call.Program, Args: []string{file, output}, Env: env, Timeout: call.Timeout}.Run(ctx)
		return cmp.Or(err, readResults(output, resultsLimit(len(call.Hosts)), &whole))
	})
	results := map[string]hookResult{}
	for _, r := range whole.Machines {
		results[cmp.Or(r.ID, r.Name)] = r
	}
	for _, h := range call.Hosts {
		r, told := results[h.Instance.ID]
		if !told {
			r, told = results[h.Name]
		}
		switch {
		case strings.EqualFold(r.Result, string(scriptproto.Succeed)), !told && err == nil:
			continue
		case told:
			r.Message = cmp.Or(r.Message, fmt.Sprintf("its result is %.40q", r.Result))
		default:
			r.Message = err.Error()
		}
		delay := delayOnReturn
		if text := cmp.Or(r.Delay, whole.Delay); text != "" {
			if given, err := config.ParseDuration(text, time.Minute); err == nil {
				delay = given
			} else {
				r.Message += "; delayOnReturn: " + err.Error()
			}
		}
		failures = append(failures, fleet.HookFailure{InstanceID: h.Instance.ID, Message: r.Message, Delay: delay})
	}
	return failures
}

// missingComma passes over strings, so as to find only the gaps between objects.
var missingComma = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|\}\s*\{`)

// resultsLimit is the most bytes of output from a run on so many hosts.
func resultsLimit(hosts int) int { return lenientjson.MaxSize + hosts/1000*bounded.MiB }

func readResults(file string, limit int, whole *hookResult) error {
	text, err := bounded.ReadFile(file, limit)
	if err == nil {
		err = parseResults(text, limit, whole)
	}
	if err != nil {
		return fmt.Errorf("its output file cannot be read: %w", err)
	}
	return nil
}

func parseResults(text []byte, limit int, whole *hookResult) error {
	if strings.TrimSpace(string(text)) == "" {
		return nil
	}
	root, err := lenientjson.ParseWithin(missingComma.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return append([]byte("},"), match[1:]...)
	}), limit)
	if err != nil {
		return err
	}
	problems := lenientjson.Decode(root, whole)
	if root.Kind == lenientjson.Array {
		problems = lenientjson.Decode(root, &whole.Machines)
	} else if whole.Name+whole.ID != "" {
		whole.Machines = append(whole.Machines, *whole)
	}
	for _, p := range problems {
		if p.IsError() {
			return fmt.Errorf("line %d: %s", p.Line, p.Message)
		}
	}
	return nil
}

// policyRequest is what UserDefinedScriptPath is asked.
type policyRequest struct {
	Provider  string `json:"providerName"`
	Template  string `json:"templateName"`
	Account   string `json:"rcAccount"`
	Time      int64  `json:"requestTime"`
	Demand    int    `json:"newDemand"`
	Target    int    `json:"targetAlloc"`
	Allocated int    `json:"allocated"`
	Requested int    `json:"requested"`
	Reclaimed int    `json:"reclaimed"`
}

// askPolicy gives the request both as a file and on stdin: IBM's code does the
// one, and its manual says the other.
func askPolicy(ctx context.Context, call fleet.PermitCall, env []string) (hosts int, err error) {
	input := map[string]policyRequest{"request": {
		Provider: call.Provider, Template: call.TemplateID, Account: call.Account, Time: time.Now().Unix(), Demand: call.Demand,
		Target: call.Allocated + call.Requested + call.Demand, Allocated: call.Allocated, Requested: call.Requested, Reclaimed: call.Reclaimed,
	}}
	var output []byte
	err = withInput(input, func(file string, text []byte) (err error) {
		output, err = command.Command{Path: call.Program, Args: []string{file}, Stdin: text, Env: env, Timeout: policyLimit, MaxOutput: 1 << 20}.Output(ctx)
		return err
	})
	if err != nil {
		return 0, err
	}
	reply, err := scriptproto.Decode[struct {
		Request struct {
			Demand *scriptproto.Number `json:"newDemand"`
		} `json:"request"`
	}](output)
	if demand := reply.Request.Demand; err == nil && (demand == nil || *demand < 0) {
		err = errors.New("it has no newDemand of 0 or more")
	}
	if err != nil {
		return 0, fmt.Errorf(`%s must print {"request": {"newDemand": N}}: %w`, call.Program, err)
	}
	return int(*reply.Request.Demand), nil
}

// withInput writes a script's input into a private folder, for as long as run takes.
func withInput[Input any](input Input, run func(file string, text []byte) error) error {
	dir, err := os.MkdirTemp("", "ebroker-hook-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Hooks that read JSON with grep need a key to a line.
	text, err := json.MarshalIndent(input, "", "  ")
	file := filepath.Join(dir, "input.json")
	if err = cmp.Or(err, os.WriteFile(file, append(text, '\n'), 0o600)); err != nil {
		return err
	}
	return run(file, text)
}
