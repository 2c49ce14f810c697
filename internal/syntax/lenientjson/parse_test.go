package lenientjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/ebroker-project/ebroker/internal/sys/bounded"
)

// compact writes a value as strict JSON.
func compact(v *Value) string {
	var parts []string
	switch v.Kind {
	case Null:
		return "null"
	case String:
		return strconv.Quote(v.Text)
	case Array:
		for _, item := range v.Items {
			parts = append(parts, compact(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case Object:
		for _, m := range v.Members {
			parts = append(parts, strconv.Quote(m.Key)+":"+compact(m.Value))
		}
		return "{" + strings.Join(parts, ",") + "}"
	default:
		return v.Text
	}
}

func mustParse(t *testing.T, text string) *Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestParse(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("{\"é\":\r\n1}")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"a": [1, 2.50, true, null, "\u00e9"]}`: `{"a":[1,2.50,true,null,"é"]}`,
		utf16:                                    `{"é":1}`,
		"\ufeff[\u00a01\u200b]":                  `[1]`,
		"# a\n[1, // b\n/* c */ 2] # \xe9":       `[1,2]`,
		`["# a", "// b", "/* c */"]`:             `["# a","// b","/* c */"]`,
		`{"a": [1,], }`:                          `{"a":[1]}`,
		`[True, FALSE, Null, 007, +1, .5]`:       `[true,false,null,"007","+1",".5"]`,
		"[\"a\tb\"]":                             `["a\tb"]`,
		`[{{ n }}, <%= n %>, ${n}, %COUNT%]`:     `["{{ n }}","<%= n %>","${n}","%COUNT%"]`,
		`{" a ": 1, "a": 2}`:                     `{"a":1,"a":2}`,
		"# block\n\"a\": 1,\n\"b\": [2] # end":   `{"a":1,"b":[2]}`,
	} {
		if got := compact(mustParse(t, text)); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestValuesKeepTheirLines(t *testing.T) {
	v := mustParse(t, "/* 1\r\n2 */ {\r\"a\": # 3\n[\n5],\n\"A\": 6}")
	first := v.Members[0]
	if got := [...]int{v.Line, first.Line, first.Value.Line, first.Value.Items[0].Line, v.Get("a").Line}; got != [...]int{2, 3, 4, 5, 6} {
		t.Errorf("the lines are %v", got)
	}
	if v.Get("b").Get("c") != nil {
		t.Error("found a key that is not there")
	}
}

func TestSyntaxErrors(t *testing.T) {
	for text, want := range map[string]string{
		" # nothing\n":                     "line 1: the file is empty",
		"{\n\"a\": [\n1":                   "line 2: this '[' is never closed",
		"{\"a\": 1\n\"b\": \"hunter2\"}":   "line 2: invalid character '\"' after object value (expecting ',' or '}'); is a comma",
		"{}\n}":                            "line 2: invalid character '}' after top-level value",
		"[\n\"hunter2]\n":                  "line 2: a string is not closed",
		"[\n\"C:\\hunter2\"]":              "line 2: a string holds a control character or a bad escape",
		"[\"caf\xe9\"]":                    "line 1: a string is not valid UTF-8",
		"{\n\"a\": hunter2}":               "line 2: a key or a value is neither",
		"{'a': 1}":                         "line 1: ' is not a JSON quote",
		"{“a”: 1}":                         "line 1: “ is not a JSON quote",
		"[1]\n/* a":                        "line 2: this comment is never closed",
		"[\n{% for x in y %}":              "line 2: this is a template engine's directive",
		"{\x00}\x00":                       "line 1: the file is not text",
		strings.Repeat("[", MaxDepth+1):    "line 1: values are nested deeper than the limit of 64",
		strings.Repeat(" ", MaxSize) + "1": "line 1: the file is over the limit of 16 MiB",
	} {
		_, err := Parse([]byte(text))
		if _, ok := errors.AsType[*SyntaxError](err); !ok || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
	mustParse(t, strings.Repeat("[", MaxDepth)+strings.Repeat("]", MaxDepth))
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.json")
	if _, err := ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	if _, err := ReadFile(dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder gives %v", err)
	}
	if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(path); err != nil || string(data) != "{}" {
		t.Errorf("read %q, %v", data, err)
	}
	if err := os.Truncate(path, MaxSize+1); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path); !errors.Is(err, bounded.TooLargeError(MaxSize)) {
		t.Errorf("a large file gives %v", err)
	}
}

// agrees compares a value with what encoding/json made of the same text.
func agrees(v *Value, strict any) bool {
	switch strict := strict.(type) {
	case []any:
		ok := v.Kind == Array && len(v.Items) == len(strict)
		for i := 0; ok && i < len(strict); i++ {
			ok = agrees(v.Items[i], strict[i])
		}
		return ok
	case map[string]any:
		for key, want := range strict {
			found := false
			for _, m := range v.Members {
				found = found || m.Key == strings.TrimSpace(key) && agrees(m.Value, want)
			}
			if !found {
				return false
			}
		}
		return v.Kind == Object && len(v.Members) >= len(strict)
	case json.Number:
		return v.Kind == Number && strings.EqualFold(v.Text, string(strict))
	case string:
		return v.Kind == String && v.Text == strict
	case bool:
		return v.Kind == Bool && v.Text == strconv.FormatBool(strict)
	default:
		return v.Kind == Null
	}
}

// FuzzParse checks that strict JSON means what it means to encoding/json, and
// that nothing else does harm.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"name": "a", "count": 1E2, "tags": ["#", "\ud83d"], "inner": {"on": null}, "labels": {"a": 1}}`,
		"# a\n{\"COUNT\": {{ n }}, /* b */ \"ratio\": .5,}", `"a": True`, "\xff\xfe[\x00]\x00", `[[{"":"\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Parse(data)
		if err == nil {
			for _, p := range Decode(v, &sample{}) {
				if p.Line < 1 || p.Message == "" {
					t.Fatalf("the problem %+v says too little", p)
				}
			}
		} else if e, ok := errors.AsType[*SyntaxError](err); !ok || e.Line < 1 {
			t.Fatalf("the error %v has no line", err)
		}

		shallow := bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= MaxDepth
		if !json.Valid(data) || bytes.ContainsRune(data, utf8.RuneError) || !shallow {
			return
		}
		var strict any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := errors.Join(err, decoder.Decode(&strict)); err != nil {
			t.Fatal(err)
		}
		if !agrees(v, strict) {
			t.Fatalf("got %s, want %v", compact(v), strict)
		}
	})
}
