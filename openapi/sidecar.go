package openapi

//go:generate go run github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0 -config sidecar.codegen.yaml sidecar.yaml

// MaxFileBytes is the size of the largest file that is read out of an archive.
const MaxFileBytes = 10 << 20

// Callers returns who asked for the run: Caller, which may be empty, and then those who repeated the request.
func (r RunRequest) Callers() []string {
	if r.RepeatedBy == nil {
		return []string{r.Caller}
	}
	return append([]string{r.Caller}, *r.RepeatedBy...)
}

// KeptRestores is how many restore jobs a sidecar keeps on record.
const KeptRestores = 5000
