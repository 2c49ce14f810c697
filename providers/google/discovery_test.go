package google

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// discovery is Google's own description of the API. It has what the protobuf
// types lack: the paths, the query parameters, and the values that a string may take.
type discovery struct {
	Parameters map[string]schema
	Schemas    map[string]schema
	Resources  map[string]struct{ Methods map[string]apiMethod }
}

type apiMethod struct {
	HTTPMethod, FlatPath string
	Parameters           map[string]schema
	Request              schema
}

type schema struct {
	Ref                         string `json:"$ref"`
	Pattern                     string
	Enum                        []string
	ReadOnly                    bool
	Properties                  map[string]schema
	Items, AdditionalProperties *schema
}

func readDiscovery(t *testing.T) *discovery {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "compute", "v1", "compute-api.json"))
	if err != nil {
		t.Fatal(err)
	}
	var d discovery
	if err := json.Unmarshal(text, &d); err != nil {
		t.Fatal(err)
	}
	return &d
}

// find gives the method that a request calls, and its parameters.
func (d *discovery) find(r *http.Request, path string) (apiMethod, map[string]string, bool) {
	parts := strings.Split(path, "/")
	for _, resource := range d.Resources {
		for _, m := range resource.Methods {
			params := map[string]string{}
			if m.HTTPMethod == r.Method && slices.EqualFunc(strings.Split(m.FlatPath, "/"), parts, func(want, got string) bool {
				if name, ok := strings.CutPrefix(want, "{"); ok {
					params[strings.TrimSuffix(name, "}")] = got
					return true
				}
				return want == got
			}) {
				for name := range r.URL.Query() {
					params[name] = r.URL.Query().Get(name)
				}
				return m, params, true
			}
		}
	}
	return apiMethod{}, nil, false
}

// faults are the ways in which a request departs from the description.
func (d *discovery) faults(r *http.Request, path string, body []byte) (faults []string) {
	m, params, ok := d.find(r, path)
	if !ok {
		return []string{"there is no such method"}
	}
	for name, value := range params {
		s, own := m.Parameters[name]
		if _, common := d.Parameters[name]; !own && !common {
			faults = append(faults, "there is no parameter "+name)
		}
		faults = append(faults, d.check(name, value, s)...)
	}
	var value any
	if len(body) > 0 && json.Unmarshal(body, &value) != nil {
		return append(faults, "the body is not JSON")
	}
	return append(faults, d.check("body", value, m.Request)...)
}

func (d *discovery) check(where string, value any, s schema) (faults []string) {
	if s.ReadOnly {
		faults = append(faults, where+" is output only")
	}
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	switch value := value.(type) {
	case string:
		if s.Enum != nil && !slices.Contains(s.Enum, value) || s.Pattern != "" && !regexp.MustCompile(`^(?:`+s.Pattern+`)$`).MatchString(value) {
			faults = append(faults, where+" cannot be "+value)
		}
	case []any:
		for _, item := range value {
			faults = append(faults, d.check(where, item, *s.Items)...)
		}
	case map[string]any:
		for key, member := range value {
			inner, ok := s.Properties[key]
			if s.AdditionalProperties != nil {
				inner = *s.AdditionalProperties
			} else if !ok {
				faults = append(faults, where+" has no "+key)
				continue
			}
			faults = append(faults, d.check(where+"."+key, member, inner)...)
		}
	}
	return faults
}

func TestRequestsFitGooglesDiscoveryDocument(t *testing.T) {
	d := readDiscovery(t)
	path := project + "/zones/us-central1-a/instances/bulkInsert"
	wrong, _ := http.NewRequest(http.MethodPost, "/?dryRun=true", nil)
	if got := d.faults(wrong, path, []byte(`{"size": 1, "instanceProperties": {"scheduling": {"provisioningModel": "CHEAP"}}}`)); len(got) != 3 {
		t.Fatalf("a request with three faults is found to have %q", got)
	}

	simulate(t, "", func(w *world) {
		network := w.transport
		w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			if path, ok := strings.CutPrefix(r.URL.Path, "/compute/v1/"); ok {
				var body []byte
				if r.Body != nil {
					body, _ = io.ReadAll(r.Body)
					r.Body = io.NopCloser(bytes.NewReader(body))
				}
				for _, fault := range d.faults(r, path, body) {
					w.Errorf("%s %s: %s", r.Method, path, fault)
				}
			}
			return network.RoundTrip(r)
		})
		w.tour()
	})
}
