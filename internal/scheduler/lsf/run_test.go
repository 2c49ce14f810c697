package lsf

import (
	"bufio"
	"strings"
	"testing"
)

func TestWhatIsHeldWholeHasALimit(t *testing.T) {
	long := strings.Repeat("x", maxLine)
	wrapped := strings.Repeat(continuation+long[:maxLine/16]+"\n", 16)
	for _, c := range []struct {
		read        func(*bufio.Reader, func(*job)) error
		text, where string
	}{
		{readJobsText, "Job <1>\n" + long + "\n", "line 2"},
		{readJobsText, "Job <1>\n" + wrapped, "line 17"},
		{readJobsJSON, `{"JOBS":1,"RECORDS":[{"JOBID":"` + long + `"}]}`, "the JSON value near byte 21"},
	} {
		if err, want := c.read(reader(c.text), func(*job) {}), c.where+": it is over the limit of 16 MiB"; err == nil || err.Error() != want {
			t.Errorf("the error is %.200v, want %q", err, want)
		}
	}
}

func TestTheLimitIsOnARecordAndNotOnTheListing(t *testing.T) {
	record := `{"X":"` + strings.Repeat("x", maxLine*2/3) + `"}`
	err := readRecords(reader(`{"JOBS":2,"RECORDS":[`+record+","+record+"]}"), "JOBS", func(_ *struct{}, flaw error) error { return flaw })
	if err != nil {
		t.Error(err)
	}
}
