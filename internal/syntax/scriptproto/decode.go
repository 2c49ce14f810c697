package scriptproto

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// Decode reads a message that is one JSON object and nothing else.
func Decode[Message any](data []byte) (m Message, err error) {
	data = textfile.Decode(data)
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return m, errors.New("line 1: want a JSON object, in { }")
	}
	err = json.Unmarshal(data, &m)
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return m, fmt.Errorf("line %d: %w", line(e.Offset), e)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return m, fmt.Errorf("%s cannot be a JSON %s", e.Field, e.Value)
	}
	return m, err
}

// replyKeys tell a reply from other JSON that a script may log.
var replyKeys = []string{"requestId", "requests", "templates"}

var firstKey = regexp.MustCompile(`^\{\s*"`)

// maxStarts bounds the search in output that is all braces.
const maxStarts = 200

// Extract finds the reply in what a script has printed, and gives what else it
// printed as noise. The reply is nil if there is none.
func Extract(output []byte) (reply []byte, noise string) {
	output = textfile.Decode(output)
	var from, to int
	var sure bool
	for at, starts := 0, 0; starts < maxStarts; starts++ {
		skipped := bytes.IndexByte(output[at:], '{')
		if skipped < 0 {
			break
		}
		at += skipped
		object, length := readObject(output[at:])
		var keys map[string]json.RawMessage
		if json.Unmarshal(object, &keys) != nil {
			if length == len(output)-at && firstKey.Match(object) {
				break // it is cut short, and the objects inside it are no replies
			}
			at++
			continue
		}
		if telling := slices.ContainsFunc(replyKeys, func(key string) bool { return keys[key] != nil }); telling || !sure {
			reply, from, to, sure = object, at, at+length, telling
		}
		at += length
	}
	return reply, strings.TrimSpace(string(output[:from]) + " " + string(output[to:]))
}

var pythonWords = strings.NewReplacer("True", "true", "False", "false", "None", "null")

// readObject takes text up to the brace that closes its first, and gives its
// length. Python's way of printing a dictionary becomes JSON on the way, because
// IBM's plug-in for its own cloud replies so.
func readObject(text []byte) (object []byte, length int) {
	for depth := 0; length < len(text); {
		plain := bytes.IndexAny(text[length:], `{}"'`)
		if plain < 0 {
			break
		}
		object = append(object, pythonWords.Replace(string(text[length:length+plain]))...)
		length += plain
		token := text[length : length+1]
		switch token[0] {
		case '{':
			depth++
		case '}':
			depth--
		default:
			token = quoted(text[length:])
		}
		object, length = append(object, doubleQuoted(token)...), length+len(token)
		if depth == 0 {
			return object, length
		}
		if depth > lenientjson.MaxDepth {
			return nil, length
		}
	}
	return object, len(text)
}

// quoted is the string at the start of text, up to the end of its line if it is not closed.
func quoted(text []byte) []byte {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0], '\n':
			return text[:i+1]
		}
	}
	return text
}

func doubleQuoted(token []byte) []byte {
	if len(token) < 2 || token[0] != '\'' {
		return token
	}
	var text strings.Builder
	for rest := string(token[1 : len(token)-1]); rest != ""; {
		r, _, tail, err := strconv.UnquoteChar(rest, '\'')
		if err != nil {
			return token
		}
		text.WriteRune(r)
		rest = tail
	}
	requoted, _ := json.Marshal(text.String()) // a string always marshals
	return requoted
}
