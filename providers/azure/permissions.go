package azure

import (
	"regexp"
	"slices"
	"strings"
)

// Permissions are the actions of a custom role that allows every call of the
// provider, with any template.
var Permissions = slices.Concat(groupActions, []string{
	"Microsoft.Compute/virtualMachines/instanceView/read",
	"Microsoft.Compute/virtualMachines/retrieveBootDiagnosticsData/action",
	"Microsoft.Compute/images/read",
	"Microsoft.Compute/galleries/images/read",
	"Microsoft.Compute/galleries/images/versions/read",
	"Microsoft.Compute/locations/communityGalleries/images/versions/read",
	"Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read",
	"Microsoft.Compute/locations/usages/read",
	"Microsoft.Compute/skus/read",
	"Microsoft.Compute/capacityReservationGroups/read",
	"Microsoft.Compute/capacityReservationGroups/deploy/action",
	"Microsoft.Compute/proximityPlacementGroups/read",
	"Microsoft.Compute/proximityPlacementGroups/write",
	"Microsoft.Network/virtualNetworks/read",
	"Microsoft.Network/virtualNetworks/subnets/read",
	"Microsoft.Network/virtualNetworks/subnets/join/action",
	"Microsoft.Network/networkSecurityGroups/read",
	"Microsoft.Network/networkSecurityGroups/join/action",
	"Microsoft.Network/publicIPAddresses/read",
	"Microsoft.Network/publicIPAddresses/write",
	"Microsoft.Network/publicIPAddresses/delete",
	"Microsoft.Network/publicIPAddresses/join/action",
	"Microsoft.ManagedIdentity/userAssignedIdentities/assign/action",
	"Microsoft.Authorization/permissions/read",
})

// groupActions are those that every template needs in the group of its VMs.
var groupActions = []string{
	"Microsoft.Compute/virtualMachines/read",
	"Microsoft.Compute/virtualMachines/write",
	"Microsoft.Compute/virtualMachines/delete",
	"Microsoft.Compute/disks/write",
	"Microsoft.Compute/disks/delete",
	"Microsoft.Network/networkInterfaces/read",
	"Microsoft.Network/networkInterfaces/write",
	"Microsoft.Network/networkInterfaces/delete",
	"Microsoft.Network/networkInterfaces/join/action",
}

// grant is what one role allows. Its actions may hold wildcards.
type grant struct{ Actions, NotActions []string }

func (g grant) allows(action string) bool {
	matches := func(pattern string) bool {
		ok, _ := regexp.MatchString("(?i)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", action)
		return ok
	}
	return slices.ContainsFunc(g.Actions, matches) && !slices.ContainsFunc(g.NotActions, matches)
}
