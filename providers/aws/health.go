package aws

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// spotGrace is the time from a spot notice to the interruption.
const spotGrace = 2 * time.Minute

var noticeCodes = []string{"marked-for-termination", "marked-for-stop", "marked-for-hibernation"}

// notices says when EC2 will take back each spot instance that it has marked.
// They are never cached: the grace period is too short.
func (p *provider) notices(ctx context.Context, instances []providers.Instance) map[string]time.Time {
	if !slices.ContainsFunc(instances, func(i providers.Instance) bool { return alive(i) && i.Pool.Market == templates.Spot }) {
		return nil
	}
	read := func(token *string) (*ec2.DescribeSpotInstanceRequestsOutput, error) {
		return p.ec2.DescribeSpotInstanceRequests(ctx, &ec2.DescribeSpotInstanceRequestsInput{
			Filters:    filter("status-code", noticeCodes...),
			MaxResults: new(int32(pageSize)),
			NextToken:  token,
		})
	}
	requests, err := allPages(read, func(page *ec2.DescribeSpotInstanceRequestsOutput) ([]types.SpotInstanceRequest, *string) {
		return page.SpotInstanceRequests, page.NextToken
	})
	wasFailing := p.noticesFailing.Swap(err != nil)
	if err != nil && !wasFailing {
		p.logAt(ctx, slog.LevelWarn, "spot notices cannot be read, so spot hosts may end without warning", "error", err)
	}
	notices := map[string]time.Time{}
	for _, r := range requests {
		if r.Status != nil && r.Status.UpdateTime != nil && slices.Contains(noticeCodes, sdk.ToString(r.Status.Code)) {
			notices[sdk.ToString(r.InstanceId)] = r.Status.UpdateTime.Add(spotGrace)
		}
	}
	return notices
}

// healthProblems says, by instance ID, why an instance should take no new job.
// If they cannot be read, it gives the last that could.
func (p *provider) healthProblems(ctx context.Context, instances []providers.Instance) map[string]string {
	if !slices.ContainsFunc(instances, func(i providers.Instance) bool { return i.State == providers.Running }) {
		return nil
	}
	healthProblems, _ := p.cached.healthProblems.get(ctx, "")
	return healthProblems
}

// fetchHealthProblems reads the whole account's status checks. They cannot be
// filtered by tag, and asking by ID takes a call per hundred.
func (p *provider) fetchHealthProblems(ctx context.Context, _ string) (map[string]string, error) {
	read := func(token *string) (*ec2.DescribeInstanceStatusOutput, error) {
		return p.ec2.DescribeInstanceStatus(ctx, &ec2.DescribeInstanceStatusInput{
			MaxResults: new(int32(pageSize)),
			NextToken:  token,
		})
	}
	statuses, err := allPages(read, func(page *ec2.DescribeInstanceStatusOutput) ([]types.InstanceStatus, *string) {
		return page.InstanceStatuses, page.NextToken
	})
	wasFailing := p.checksFailing.Swap(err != nil)
	if err != nil && !wasFailing {
		p.logAt(ctx, slog.LevelWarn, "status checks cannot be read, so impaired hosts will not drain", "error", err)
	}
	healthProblems := map[string]string{}
	for _, s := range statuses {
		if why := healthProblem(s); why != "" {
			healthProblems[sdk.ToString(s.InstanceId)] = why
		}
	}
	return healthProblems, err
}

func healthProblem(s types.InstanceStatus) string {
	switch {
	case s.SystemStatus != nil && s.SystemStatus.Status == types.SummaryStatusImpaired:
		return "it fails EC2's system status check"
	case s.InstanceStatus != nil && s.InstanceStatus.Status == types.SummaryStatusImpaired:
		return "it fails EC2's instance status check"
	case s.AttachedEbsStatus != nil && s.AttachedEbsStatus.Status == types.SummaryStatusImpaired:
		return "it fails EC2's status check of its volumes"
	}
	for _, e := range s.Events {
		// EC2 goes on listing past events, marked only in their description.
		about := sdk.ToString(e.Description)
		if !strings.HasPrefix(about, "[Completed]") && !strings.HasPrefix(about, "[Canceled]") {
			return fmt.Sprintf("EC2 has scheduled %s for %s", e.Code, sdk.ToTime(e.NotBefore).UTC().Format(time.RFC3339))
		}
	}
	return ""
}

// Console implements [providers.ConsoleReader].
func (p *provider) Console(ctx context.Context, instance providers.Instance) (string, error) {
	out, err := p.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &instance.ID, Latest: new(true)})
	if err != nil && failed(err).Code == "UnsupportedOperation" {
		// Only Nitro types have live output; the others have what was last posted.
		out, err = p.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &instance.ID})
	}
	if err != nil {
		return "", failed(err)
	}
	text, err := base64.StdEncoding.DecodeString(strings.TrimSpace(sdk.ToString(out.Output)))
	if err != nil {
		return "", unreadable("GetConsoleOutput")
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), nil
}
