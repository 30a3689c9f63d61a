// Package openapi holds the OpenAPI documents of the upstream routes, and the
// types generated from them. The documents say how the services really answer,
// traps included.
//
// A field whose JSON tag lacks omitempty is present in every generation of its
// service, and is null only if it is a pointer.
package openapi

//go:generate go run github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0 -config types.cfg.yaml -o backend.gen.go backend.yaml
//go:generate go run github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0 -config types.cfg.yaml -o observatory.gen.go observatory.yaml
