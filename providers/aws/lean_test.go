package aws

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestALeanBodyLacksOnlyWhatIsUnread(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for body, want := range map[string]string{
		"<a><networkInterfaceSet><item>" + long + "</item></networkInterfaceSet>\n<b>" + long + "</b></a>": "<a>\n<b>" + long + "</b></a>",
		"<metadataOptions/><v>&lt;metadataOptions></v> end":                                                "<metadataOptions/><v>&lt;metadataOptions></v> end",
		"<a><blockDeviceMapping><item>cut":                                                                 "<a>",
	} {
		got, err := io.ReadAll(iotest.OneByteReader(&leanBody{tags: bufio.NewReader(strings.NewReader(body))}))
		if string(got) != want || err != nil {
			t.Errorf("%.80q became %.80q (%v), want %.80q", body, got, err, want)
		}
	}
}
