package aws

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// unusedElements are the elements of an instance that nothing here looks at. They are
// most of a listing, and decoding a listing is most of what a snapshot costs.
var unusedElements = strings.Fields(`networkInterfaceSet blockDeviceMapping metadataOptions groupSet monitoring productCodes
	capacityReservationSpecification hibernationOptions enclaveOptions privateDnsNameOptions maintenanceOptions iamInstanceProfile
	imageId amiLaunchIndex vpcId architecture rootDeviceType rootDeviceName virtualizationType clientToken hypervisor
	ebsOptimized enaSupport sourceDestCheck keyName kernelId platformDetails usageOperation usageOperationUpdateTime`)

// trimReply is an option of a call that keeps the unused elements from the SDK's decoder.
func trimReply(o *ec2.Options) { o.HTTPClient = trimmingClient{o.HTTPClient} }

type trimmingClient struct{ ec2.HTTPClient }

func (c trimmingClient) Do(r *http.Request) (*http.Response, error) {
	resp, err := c.HTTPClient.Do(r)
	if err == nil {
		resp.Body = &trimmedBody{Closer: resp.Body, tags: bufio.NewReader(resp.Body)}
	}
	return resp, err
}

// trimmedBody drops those elements. It needs no parser, since "<" is always
// escaped in text, and none of them occurs within itself.
type trimmedBody struct {
	io.Closer
	tags *bufio.Reader
	// rest is what has been read and not yet passed on.
	rest []byte
	// end is the closing tag of the element that is being dropped, if any.
	end []byte
	// skipped is the tail of a dropped piece that filled the buffer. The closing
	// tag may begin in it.
	skipped []byte
}

func (b *trimmedBody) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if len(b.rest) == 0 {
			err = b.next()
		}
		copied := copy(p[n:], b.rest)
		n, b.rest = n+copied, b.rest[copied:]
	}
	if len(b.rest) > 0 {
		err = nil // The next read of tags returns the error again.
	}
	return n, err
}

// next reads up to the end of a tag.
func (b *trimmedBody) next() error {
	piece, err := b.tags.ReadSlice('>')
	full := errors.Is(err, bufio.ErrBufferFull)
	if full {
		err = nil
	}
	if b.end != nil {
		if b.skipped != nil {
			piece, b.skipped = append(b.skipped, piece...), nil
		}
		if full {
			b.skipped = bytes.Clone(piece[max(len(piece)-len(b.end), 0):])
		} else if bytes.HasSuffix(piece, b.end) {
			b.end = nil
		}
		return err
	}
	b.rest = piece
	if open := bytes.LastIndexByte(piece, '<'); open >= 0 && err == nil && !full {
		for _, name := range unusedElements {
			if string(piece[open+1:len(piece)-1]) == name {
				b.rest, b.end = piece[:open], []byte("</"+name+">")
			}
		}
	}
	return err
}
