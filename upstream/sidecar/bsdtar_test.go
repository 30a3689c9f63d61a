//go:build unix && bsdtar

package sidecar_test

import "testing"

func TestBSDTar(t *testing.T) {
	testPackings(t, []packing{
		{"bsdtar -czf $out api", "api"},
		{"bsdtar --format=pax -czf $out ./api", "api"},
		{"bsdtar --format=gnutar -czf $out api", "api"},
		{"bsdtar -czf $out -C api .", ""},
		{"bsdtar -czf - api | cat > $out", "api"}, // padded with zeros
	})
}
