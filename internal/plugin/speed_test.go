package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/moto"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// rivalScripts names a folder of some other AWS plug-in's scripts, to run beside ours.
const rivalScripts = "EBROKER_BENCH_SCRIPTS"

// usage is what some runs of scripts took.
type usage struct {
	cpuSeconds float64
	calls      int64
	peakKB     int
}

// meter runs a program and prints its usage. It stands between because a child's
// peak memory starts at its parent's, and this program is large.
const meter = `
import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))`

// bench plays IBM's daemon to a folder of scripts, on a moto of their own.
type bench struct {
	*testing.B
	scripts, dir, python string
	env                  []string
	moto                 *moto.Server
	calls                atomic.Int64
	total                usage
}

func newBench(b *testing.B, scripts string) *bench {
	r := &bench{B: b, scripts: scripts, dir: b.TempDir(), moto: moto.Start(b)}
	// moto's own Python has the boto3 that IBM's scripts need.
	bin := filepath.Dir(testenv.Peer(b, "moto_server"))
	r.python = filepath.Join(bin, "python3")
	target, _ := url.Parse(r.moto.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	// moto fails when two launches take addresses at once.
	var turn sync.Mutex
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.calls.Add(1)
		turn.Lock()
		defer turn.Unlock()
		proxy.ServeHTTP(w, req)
	}))
	b.Cleanup(counter.Close)

	config := r.moto.Config(b)
	config["AWS_ENDPOINT_URL"] = counter.URL
	r.write("conf/awsprov_config.json", config)
	r.write("conf/awsprov_templates.json", json.RawMessage(fmt.Sprintf(`{"templates": [{"templateId": "small", "maxNumber": 2000,
		"attributes": {"type": ["String", "X86_64"], "ncores": ["Numeric", "1"], "ncpus": ["Numeric", "2"], "mem": ["Numeric", "8192"]},
		"imageId": %q, "subnetId": %q, "vmType": "m5.large"}]}`, r.moto.Image, r.moto.Subnets[0])))
	site := scriptproto.Site{Name: "aws", Cluster: "lab", ConfDir: r.dir, DataDir: r.dir, LogDir: r.dir, Top: r.dir, EnvDir: r.dir}
	r.env = append(site.Environment(), "PATH="+bin+":/usr/bin:/bin", "HOME="+r.dir,
		"AWS_DEFAULT_REGION="+moto.Region, "AWS_ENDPOINT_URL="+counter.URL, "AWS_EC2_METADATA_DISABLED=true")
	return r
}

func (r *bench) write(name string, content any) string {
	path := filepath.Join(r.dir, name)
	text, err := json.Marshal(content)
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, text, 0o600) != nil {
		r.Fatalf("cannot write %s", path)
	}
	return path
}

func measure[Reply any](r *bench, op scriptproto.Operation, request any) Reply {
	cmd := exec.Command(r.python, "-c", meter, filepath.Join(r.scripts, op.Script()), "-f", r.write("input.json", request))
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = r.env, &stderr
	stdout, err := cmd.Output()
	reply, malformed := scriptproto.Decode[Reply](stdout)
	u, lines := usage{calls: r.calls.Swap(0)}, bytes.Split(bytes.TrimSpace(stderr.Bytes()), []byte("\n"))
	if _, unmetered := fmt.Sscan(string(lines[len(lines)-1]), &u.cpuSeconds, &u.peakKB); err != nil || malformed != nil || unmetered != nil {
		r.Fatalf("%s failed (%v): %.2000s%s", op, err, stdout, &stderr)
	}
	r.Logf("%-22s %6.2f CPU s %4d calls %4d MB", op, u.cpuSeconds, u.calls, u.peakKB>>10)
	r.total = usage{r.total.cpuSeconds + u.cpuSeconds, r.total.calls + u.calls, max(r.total.peakKB, u.peakKB)}
	return reply
}

func (r *bench) await(receipt scriptproto.Receipt, count int) []scriptproto.Host {
	for range 20 {
		if p := measure[scriptproto.Progress](r, scriptproto.GetRequestStatus, pollOf(*receipt.ID)); p.Requests[0].Status != scriptproto.Running {
			if hosts := succeeded(p); len(hosts) == count {
				return hosts
			}
			break
		}
	}
	r.Fatalf("request %s did not succeed for %d hosts", *receipt.ID, count)
	return nil
}

// lifeCycle checks with moto that the work was done.
func lifeCycle(b *testing.B, name, scripts string, count int) (total usage) {
	ok := b.Run(fmt.Sprintf("%s/%d", name, count), func(b *testing.B) {
		r := newBench(b, scripts)
		hosts := r.await(measure[scriptproto.Receipt](r, scriptproto.RequestMachines, orderOf(count)), count)
		if taken := measure[scriptproto.Reclaims](r, scriptproto.GetReturnRequests, listOf(hosts...)); len(taken.Requests) > 0 || len(r.moto.Live(b)) != count {
			b.Fatalf("moto does not run %d instances, or some are said to be reclaimed: %v", count, taken)
		}
		r.await(measure[scriptproto.Receipt](r, scriptproto.RequestReturnMachines, listOf(hosts...)), count)
		if left := r.moto.Live(b); len(left) > 0 {
			b.Fatalf("%d instances are left", len(left))
		}
		total = r.total
		b.ReportMetric(total.cpuSeconds, "cpu-s")
		b.ReportMetric(float64(total.calls), "calls")
		b.ReportMetric(float64(total.peakKB)/1024, "peak-MB")
	})
	if !ok || total.calls == 0 {
		b.SkipNow() // it has failed, or was left out
	}
	return total
}

// Run it with -benchtime 1x.
func BenchmarkLifeCycle(b *testing.B) {
	dir := b.TempDir()
	if _, err := Install(dir, testenv.Build(b, "./cmd/ebrokerd")); err != nil {
		b.Fatal(err)
	}
	within := func(what string, ratio, target float64) {
		report := b.Logf
		if ratio > target {
			report = b.Errorf
		}
		report("%s: %.3f, and the target is at most %g", what, ratio, target)
	}
	few, ours := lifeCycle(b, "ours", filepath.Join(dir, "scripts"), 100), lifeCycle(b, "ours", filepath.Join(dir, "scripts"), 1000)
	within("CPU time for 1,000 hosts over that for 100", ours.cpuSeconds/few.cpuSeconds, 10)
	if os.Getenv(rivalScripts) == "" {
		b.Logf("set %s to compare with another plug-in", rivalScripts)
		return
	}
	theirs := lifeCycle(b, "theirs", os.Getenv(rivalScripts), 1000)
	within("our CPU time over theirs", ours.cpuSeconds/theirs.cpuSeconds, 1.0/25)
	within("our calls over theirs", float64(ours.calls)/float64(theirs.calls), 0.4)
	within("our peak memory over theirs", float64(ours.peakKB)/float64(theirs.peakKB), 1)
}
