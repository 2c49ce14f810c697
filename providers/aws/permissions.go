package aws

// Permissions are the IAM actions that the provider's calls need.
var Permissions = []string{
	"ec2:CreateFleet",
	"ec2:CreateLaunchTemplate",
	"ec2:CreateTags", // for the tags of a launch, and of an instance that is taken over
	"ec2:DescribeImages",
	"ec2:DescribeInstanceStatus",
	"ec2:DescribeInstanceTypeOfferings",
	"ec2:DescribeInstanceTypes",
	"ec2:DescribeInstances",
	"ec2:DescribeLaunchTemplateVersions",
	"ec2:DescribeSecurityGroups",
	"ec2:DescribeSpotInstanceRequests",
	"ec2:DescribeSpotPriceHistory",
	"ec2:DescribeSubnets",
	"ec2:GetConsoleOutput",
	"ec2:RunInstances",
	"ec2:TerminateInstances",
	"iam:PassRole", // for an instance profile
	"servicequotas:GetServiceQuota",
}
