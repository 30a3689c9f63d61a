package openapi

//go:generate go run github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0 -config sidecar.codegen.yaml sidecar.yaml

// MaxFileBytes is the size of the largest file that is read out of an archive.
const MaxFileBytes = 10 << 20
