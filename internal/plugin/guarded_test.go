package plugin

import (
	"maps"
	"os/exec"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/templates"
)

func TestErrorsReachABrokerThatWantsTLSAndAPassword(t *testing.T) {
	broker := testenv.StartGuardedMosquitto(t)
	// The session keeps what comes between the two calls.
	subscribe := func(args ...string) string {
		output, err := exec.Command(testenv.Peer(t, "mosquitto_sub"),
			append(args, "-h", "127.0.0.1", "-p", broker.Port, "-q", "1", "-c", "-i", "pager", "-t", "ebroker/+/errors/+")...).CombinedOutput()
		if err != nil {
			t.Fatalf("mosquitto_sub: %v\n%s", err, output)
		}
		return string(output)
	}
	subscribe("-E")

	w := onLoopback(t, trial.AWS)
	maps.Copy(w.env, broker.Settings())
	w.cloud.SellOut(templates.Pool{})
	w.refused(scriptproto.RequestMachines, orderOf(1))
	if heard := subscribe("-C", "1", "-W", "30"); !strings.Contains(heard, "InsufficientInstanceCapacity") {
		t.Errorf("the subscriber heard %s", heard)
	}
}
