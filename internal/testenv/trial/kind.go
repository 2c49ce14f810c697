package trial

import (
	"fmt"
	"net/http"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/arm"
	"github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/sim/gce"
)

// Kind is a type of provider, with its simulator.
type Kind struct {
	// Name also begins the names of its type and of its files.
	Name string

	serve   func(*sim.Cloud) http.Handler
	connect func(baseURL, dir string) (map[string]string, error)
	// config, template and spot are the keys without which there is no such thing.
	config, template, spot Keys
	// vmType names a type with so many vCPUs, of one of two families.
	vmType func(vCPUs int, highMem bool) string
}

// Image is the name of the image in every template.
const Image = "ami-0123456789abcdef0"

// The kinds.
var (
	AWS = &Kind{
		Name: "aws", connect: ec2.Config,
		serve:    func(c *sim.Cloud) http.Handler { return ec2.New(c) },
		config:   Keys{"AWS_REGION": "us-east-1"},
		template: Keys{"imageId": Image, "subnetId": "subnet-a"},
		spot:     Keys{"spotPrice": 1},
		vmType: func(vCPUs int, highMem bool) string {
			return either(highMem, "r6i.", "m6i.") + either(vCPUs == 4, "", fmt.Sprint(vCPUs/4)) + "xlarge"
		},
	}
	Google = &Kind{
		Name: "google", connect: gce.Config,
		serve:    func(c *sim.Cloud) http.Handler { return gce.New(c) },
		template: Keys{"imageId": Image, "zone": "us-central1-a"},
		spot:     Keys{"spot": true},
		vmType: func(vCPUs int, highMem bool) string {
			return fmt.Sprintf("n2-%s-%d", either(highMem, "highmem", "standard"), vCPUs)
		},
	}
	Azure = &Kind{
		Name: "azure", connect: arm.Config,
		serve: func(c *sim.Cloud) http.Handler {
			server := arm.New(c)
			for vCPUs := 4; vCPUs <= 64; vCPUs *= 2 {
				server.Sell(azureSize(vCPUs, false), azureSize(vCPUs, true))
			}
			return server
		},
		config: Keys{"AZURE_REGION": "eastus"},
		template: Keys{
			"imageName": Image, "resourceGroup": "cluster", "virtualNetwork": "cluster", "subnet": "compute", "sshPubKeyFile": loginKeyFile,
		},
		spot:   Keys{"spot": true},
		vmType: azureSize,
	}

	Kinds = []*Kind{AWS, Google, Azure}
)

func azureSize(vCPUs int, highMem bool) string {
	return fmt.Sprintf("Standard_%s%ds_v5", either(highMem, "E", "D"), vCPUs)
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
