package lsfconf

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const bothForms = `# queues
begin	QUEUE
queue_name  = normal   # the default
RES_REQ     = select[type=='X86_64' && \
mem>100]
END queue

Begin Resource
ResourceName  TYPE     INTERVAL  DESCRIPTION   # Keywords
#old          Boolean  ()        (gone)
aws           Boolean  ()        (a host (any size) = borrowed)
zone          String(15) "two words"
short
End
Begin Parameters
End Parameters
`

func TestSections(t *testing.T) {
	got, problems := ParseSections([]byte(bothForms))
	checkProblems(t, problems)
	want := []*Section{
		{Name: "QUEUE", Line: 2, EndLine: 6, Settings: Settings{{"QUEUE_NAME", "normal", 3, ""}, {"RES_REQ", "select[type=='X86_64' && mem>100]", 4, ""}}},
		{Name: "Resource", Line: 8, EndLine: 14, Columns: []string{"RESOURCENAME", "TYPE", "INTERVAL", "DESCRIPTION"}, Rows: []Row{
			{11, []string{"aws", "Boolean", "", "a host (any size) = borrowed"}, ""},
			{12, []string{"zone", "String", "15", "two words"}, ""},
			{13, []string{"short"}, ""},
		}},
		{Name: "Parameters", Line: 15, EndLine: 16},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
	table := got[1]
	if !got[0].Is("Queue") || table.Is("Queue") {
		t.Error("Is does not tell the sections apart")
	}
	if a, b, c := table.Field(table.Rows[1], "type"), table.Field(table.Rows[2], "TYPE"), table.Field(table.Rows[0], "SERVERS"); a != "String" || b != "" || c != "" {
		t.Errorf("the fields are %q, %q and %q", a, b, c)
	}
}

func TestBrokenSections(t *testing.T) {
	for _, c := range []struct {
		text, problem string
		sections      int
	}{
		{"Begin Queue\nA=1", `1: error: this section has no "End Queue"`, 1},
		{"Begin Queue\nA=1\nBegin Queue\nA=2\nEnd Queue", `1: error: this section has no "End Queue"`, 2},
		{"Begin Queue\nEnd Host", `2: error: "End Host" does not match "Begin Queue" on line 1`, 1},
		{"\nEnd Queue", `2: error: this "End" has no "Begin"`, 0},
		{"Begin\nEnd Queue", "1: error: this section has no name", 1},
		{"A=1\nBegin Queue\nEnd Queue", "1: error: this line is outside any section", 1},
		{"Begin Queue\nRC_HOSTS aws\nA=1\nEnd Queue", "2: error: this line is not KEY = value", 1},
		{"Begin Resource\nNAME TEXT\ncs (C# compilers)\nEnd Resource", "3: warning: this row opens (", 1},
	} {
		t.Run(c.problem, func(t *testing.T) {
			sections, problems := ParseSections([]byte(c.text))
			checkProblems(t, problems, c.problem)
			if len(sections) != c.sections {
				t.Errorf("%d sections, want %d", len(sections), c.sections)
			}
		})
	}
}

func FuzzParseSections(f *testing.F) {
	for _, seed := range []string{bothForms, "Begin A\nBegin\nEnd B\nEnd", "Begin T\nA B\n(( \" ) x\"\nEnd T"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		sections, problems := ParseSections(data)
		last := 0
		for _, s := range sections {
			if s.Line <= last || s.EndLine == 0 && len(problems) == 0 || len(s.Settings) > 0 && len(s.Columns) > 0 {
				t.Fatalf("%+v follows line %d, with the problems %v", s, last, problems)
			}
			last = s.Line
			for _, row := range s.Rows {
				if len(row.Fields) == 0 || len(s.Columns) == 0 || row.Line <= last {
					t.Fatalf("%+v follows line %d under %q", row, last, s.Columns)
				}
				last = row.Line
			}
		}
	})
}
