package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/caddyhookwall/caddy-hookwall/internal/plain"
)

// An Operation ties a route to its types, for the handler and the client alike.
//
// In is a struct whose fields go by their JSON names. Those that the path names
// travel there; the rest in the query for GET and DELETE, and else in the body.
type Operation[In, Out any] struct {
	method, path string
	// status is that of a success.
	status int
}

// A route is an Operation with the code that serves it.
type route struct {
	method, path string
	status       int
	in, out      reflect.Type
	serve        func(*Server, http.ResponseWriter, *http.Request) error
}

func (op Operation[In, Out]) String() string { return op.method + " " + op.path }
func (r route) String() string               { return r.method + " " + r.path }

func (op Operation[In, Out]) servedBy(serve func(*Server, context.Context, In) (Out, error)) route {
	return route{
		method: op.method, path: op.path, status: op.status, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
		serve: func(s *Server, w http.ResponseWriter, r *http.Request) error {
			var in In
			if err := readInput(w, r, op.path, &in); err != nil {
				return err
			}
			out, err := serve(s, r.Context(), in)
			if err == nil {
				writeJSON(w, op.status, jsonType, out)
			}
			return err
		},
	}
}

// Call asks a server. If that refuses, the error is a *Problem.
func (op Operation[In, Out]) Call(ctx context.Context, c *Client, in In) (out Out, err error) {
	response, err := c.send(ctx, op.method, op.path, in, jsonType)
	if err != nil {
		return out, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(&out); err != nil {
		return out, unanswered(op.method, errors.New("the answer cannot be read: "+plain.Error(err)))
	}
	return out, nil
}
