package aws

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/ebroker-project/ebroker/providers"
)

func TestATrimmedBodyLacksOnlyWhatIsUnread(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for body, want := range map[string]string{
		"<a><networkInterfaceSet><item>" + long + "</item></networkInterfaceSet>\n<b>" + long + "</b></a>": "<a>\n<b>" + long + "</b></a>",
		"<metadataOptions/><v>&lt;metadataOptions></v> end":                                                "<metadataOptions/><v>&lt;metadataOptions></v> end",
		// The buffer ends inside an end tag, and inside an empty element.
		"<keyName>" + long[:4090] + "</keyName><b/>":      "<b/>",
		long[:4096-len("<groupSet/")] + "<groupSet/><b/>": long[:4096-len("<groupSet/")] + "<groupSet/><b/>",
		"<a><blockDeviceMapping><item>cut":                "<a>",
	} {
		got, err := io.ReadAll(iotest.OneByteReader(&trimmedBody{tags: bufio.NewReader(strings.NewReader(body))}))
		if string(got) != want || err != nil {
			t.Errorf("%.80q became %.80q (%v), want %.80q", body, got, err, want)
		}
	}
}

const listedInstance = `<reservationSet><item><groupSet/><instancesSet><item><instanceId>i-1</instanceId><imageId>ami-1</imageId>
<instanceState><name>stopped</name></instanceState><privateDnsName>a</privateDnsName><dnsName>b</dnsName><keyName>a &lt;key&gt; of ours</keyName>
<productCodes/><instanceType>m5.large</instanceType><launchTime>2026-01-05T10:00:00Z</launchTime><placement><availabilityZone>z</availabilityZone></placement>
<monitoring><state>disabled</state></monitoring><subnetId>subnet-a</subnetId><privateIpAddress>10.0.0.4</privateIpAddress><ipAddress>192.0.2.1</ipAddress>
<stateReason><code>Server.ScheduledStop</code><message>m</message></stateReason><instanceLifecycle>spot</instanceLifecycle>
<networkInterfaceSet><item><subnetId>subnet-b</subnetId><vpcId>v</vpcId><groupSet><item/></groupSet></item></networkInterfaceSet>
<tagSet><item><key>ebroker-cluster</key><value>&lt;imageId></value></item></tagSet></item>
<item><instanceId>i-2</instanceId><keyName>k</keyName><productCodes></productCodes></item></instancesSet></item></reservationSet><nextToken>t</nextToken>`

// FuzzATrimmedListingReadsTheSame has the SDK decode a listing with and without
// the filter. A small buffer ends at every place in a tag.
func FuzzATrimmedListingReadsTheSame(f *testing.F) {
	for buffer := range uint8(24) {
		f.Add(listedInstance, buffer)
	}
	f.Add(strings.Replace(listedInstance, "ami-1", strings.Repeat("x", 34), 1), uint8(24))
	f.Add("<imageId><a>", uint8(0))
	f.Fuzz(func(t *testing.T, text string, buffer uint8) {
		filter := func(text string) io.ReadCloser {
			return &trimmedBody{Closer: http.NoBody, tags: bufio.NewReaderSize(strings.NewReader(text), 16+int(buffer))}
		}
		if left, err := io.ReadAll(filter(text)); len(left) > len(text) || err != nil {
			t.Fatalf("%q becomes %q, %v", text, left, err)
		}
		listing, ok := asEC2Writes("<DescribeInstancesResponse>" + text + "</DescribeInstancesResponse>")
		if !ok {
			return
		}
		want, wantNext, err := decodeListing(t, io.NopCloser(strings.NewReader(listing)))
		if err != nil {
			return
		}
		got, next, err := decodeListing(t, filter(listing))
		wantEqual(t, "the error", err, nil)
		wantEqual(t, "the instances", got, want)
		wantEqual(t, "the next page", next, wantNext)
	})
}

func TestTheSDKReadsTheListingThatIsFuzzed(t *testing.T) {
	listing, _ := asEC2Writes("<DescribeInstancesResponse>" + listedInstance + "</DescribeInstancesResponse>")
	if instances, _, err := decodeListing(t, io.NopCloser(strings.NewReader(listing))); len(instances) != 2 || err != nil {
		t.Errorf("the instances are %+v, and the error %v", instances, err)
	}
}

// asEC2Writes keeps the elements and text of a document. It reports false for
// one that is not well formed, or has an unread element within itself.
func asEC2Writes(document string) (string, bool) {
	var out strings.Builder
	var open []string
	for d := xml.NewDecoder(strings.NewReader(document)); ; {
		before := d.InputOffset()
		token, err := d.Token()
		if err != nil {
			return out.String(), errors.Is(err, io.EOF)
		}
		empty := strings.HasSuffix(document[:d.InputOffset()], "/>")
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			if slices.Contains(open, name) && slices.Contains(unusedElements, name) {
				return "", false
			}
			open = append(open, name)
			if empty {
				name += "/"
			}
			out.WriteString("<" + name + ">")
		case xml.EndElement:
			open = open[:len(open)-1]
			if d.InputOffset() > before {
				out.WriteString("</" + token.Name.Local + ">")
			}
		case xml.CharData:
			out.WriteString(escapeText(string(token)))
		}
	}
}

var escapeText = strings.NewReplacer("&", "&amp;", "<", "&lt;").Replace

func decodeListing(t *testing.T, body io.ReadCloser) (instances []providers.Instance, next *string, err error) {
	reply := transportFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	})
	client := ec2.New(ec2.Options{Region: "lab", BaseEndpoint: new("https://ec2.invalid"), RetryMaxAttempts: 1, HTTPClient: &http.Client{Transport: reply}})
	out, err := client.DescribeInstances(t.Context(), nil)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range out.Reservations {
		for _, raw := range r.Instances {
			instances = append(instances, instanceOf(raw))
		}
	}
	return instances, out.NextToken, nil
}
