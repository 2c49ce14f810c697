package node

import (
	"io"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sys/table"
	"github.com/ebroker-project/ebroker/templates"
)

// WriteTable shows the host to a person.
func (h *Host) WriteTable(w io.Writer) error {
	t := table.New("FACT", "VALUE")
	t.Add("cloud", h.Cloud)
	t.Add("instance", h.ID)
	t.Add("type", h.Type)
	t.Add("address", h.Address)
	t.Add("name", h.Name)
	t.Add("cluster", h.Cluster)
	t.Add("provider", h.Provider)
	t.Add("template", h.Template)
	t.Add("account", h.Account)
	t.Add("slots", strconv.Itoa(h.Slots))
	t.Add("memory (MB)", strconv.Itoa(h.MemMB))
	t.Add("GPUs", strings.TrimSpace(strconv.Itoa(h.GPUs)+" "+h.GPUModel))
	t.Add("booleans", strings.Join(h.Booleans, " "))
	t.Add("attributes", templates.FormatAttributes(h.Attributes))
	return t.Write(w)
}
