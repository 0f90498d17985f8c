package pipeline

import "net/http"

// Refuse answers a request that reaches no endpoint, with the problem of a code.
func Refuse(w http.ResponseWriter, r *http.Request, problem string) Outcome {
	x, s := exchange{Endpoint: &Endpoint{}, Call: &Call{}, w: w, r: r}, &stop{code: code(problem)}
	x.record(s)
	x.answer(s)
	return x.Outcome
}
