package lenientjson

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// tidier rewrites what people write and hujson does not take, line for line:
// "#" comments, odd spaces, tabs in strings, True, 007 and bare placeholders.
// It also bounds the nesting, over which the parser recurses.
type tidier struct {
	rest string
	line int
	out  []byte
	open []bracket
}

type bracket struct {
	char rune
	line int
}

var (
	barePlaceholder = regexp.MustCompile(`^(?:` + placeholders + `)`)
	bareWord        = regexp.MustCompile(`^[\w.+-]+`)
)

func tidy(text string) ([]byte, error) {
	t := &tidier{rest: text, line: 1, out: make([]byte, 0, len(text))}
	for t.rest != "" {
		if err := t.token(); err != nil {
			return nil, err
		}
	}
	if len(t.open) > 0 {
		b := t.open[len(t.open)-1]
		return nil, &SyntaxError{b.line, fmt.Sprintf("this %q is never closed; is the file cut short?", b.char)}
	}
	return t.out, nil
}

func (t *tidier) token() error {
	r, size := utf8.DecodeRuneInString(t.rest)
	switch {
	case r == '\n':
		t.line++
		t.replace(1, "\n")
	case r == ',' || r == ':':
		t.keep(1)
	case unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b':
		t.replace(size, " ")
	case r == '#' || strings.HasPrefix(t.rest, "//"):
		comment, _, _ := strings.Cut(t.rest, "\n")
		t.replace(len(comment), " ")
	case strings.HasPrefix(t.rest, "/*"):
		comment, _, closed := strings.Cut(t.rest[2:], "*/")
		if !closed {
			return t.errorf(`this comment is never closed; end it with "*/"`)
		}
		lines := strings.Count(comment, "\n")
		t.line += lines
		t.replace(len(comment)+len("/**/"), " "+strings.Repeat("\n", lines))
	case r == '"':
		return t.quoted()
	case strings.HasPrefix(t.rest, "{%") || strings.HasPrefix(t.rest, "<% "):
		return t.errorf("this is a template engine's directive; use the file that the engine writes")
	case strings.ContainsRune("{<%$_", r) && barePlaceholder.MatchString(t.rest):
		mark := barePlaceholder.FindString(t.rest)
		t.replace(len(mark), string(hujson.String(mark)))
	case r == '{' || r == '[':
		if len(t.open) == MaxDepth {
			return t.errorf("values are nested deeper than the limit of %d", MaxDepth)
		}
		t.open = append(t.open, bracket{r, t.line})
		t.keep(1)
	case r == '}' || r == ']':
		// The parser reports one that does not match.
		t.open = t.open[:max(len(t.open)-1, 0)]
		t.keep(1)
	case r == 0:
		return t.errorf("the file is not text, or is UTF-16 with no byte order mark; save it as UTF-8")
	case strings.ContainsRune("'‘’“”„", r):
		return t.errorf(`%c is not a JSON quote; use a plain double quote (")`, r)
	default:
		return t.word(r)
	}
	return nil
}

func (t *tidier) quoted() error {
	end := 1
	for ; end < len(t.rest) && t.rest[end] != '"' && t.rest[end] != '\n'; end++ {
		if t.rest[end] == '\\' {
			end++
		}
	}
	if end >= len(t.rest) || t.rest[end] != '"' {
		return t.errorf("a string is not closed on this line; is a quote missing, or the file cut short?")
	}
	literal := strings.ReplaceAll(t.rest[:end+1], "\t", `\t`)
	if strings.ContainsRune(literal, utf8.RuneError) {
		return t.errorf("a string is not valid UTF-8; save the file as UTF-8")
	}
	if !json.Valid([]byte(literal)) {
		return t.errorf(`a string holds a control character or a bad escape; write a backslash as \\`)
	}
	t.replace(end+1, literal)
	return nil
}

func (t *tidier) word(first rune) error {
	word := bareWord.FindString(t.rest)
	switch lower := strings.ToLower(word); {
	case word == "":
		return t.errorf("unexpected %q outside a string", first)
	case json.Valid([]byte(lower)):
		t.replace(len(word), lower)
	case decimal.MatchString(word):
		t.replace(len(word), `"`+word+`"`)
	default:
		return t.errorf("a key or a value is neither a number nor in double quotes")
	}
	return nil
}

func (t *tidier) keep(n int) { t.replace(n, t.rest[:n]) }

func (t *tidier) replace(n int, with string) {
	t.rest, t.out = t.rest[n:], append(t.out, with...)
}

func (t *tidier) errorf(format string, args ...any) error {
	return &SyntaxError{t.line, fmt.Sprintf(format, args...)}
}
