package arm

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

// addSubject tells a call what it asks for, by which a fault may choose it.
// Whatever is wrong with the request is left for its answer to say.
func (s *Server) addSubject(call *sim.Call, r request) {
	if r.op == sim.OpTerminate {
		m, _ := s.cloud.Named(strings.ToLower(r.PathValue("name")))
		call.Instances = []string{m.ID}
	}
	if r.op != sim.OpLaunch {
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var rec record
	_ = json.Unmarshal(body, &rec.vm)
	pool := rec.pool()
	call.Places = []sim.Place{{Pool: pool, Zone: pool.Location}}
	call.Template = value(rec.vm.Tags[providers.TagTemplate])
}
