package pipeline

import "time"

// checkStrictGuard refuses before looking. A lenient guard does not, because a
// stranger who shares the sender's address could then lock the sender out.
func (x *exchange) checkStrictGuard() *stop {
	if !x.strictGuard {
		return nil
	}
	if wait := x.guardWait(); wait > 0 {
		return x.guardClosed(wait)
	}
	return nil
}

// guardWait returns how long the rejection guard stays closed to this client.
func (x *exchange) guardWait() time.Duration {
	if x.config.RejectionLimit < 0 {
		return 0
	}
	return x.State.refusals.Wait(x.config.Name, x.source, x.config.RejectionLimit, x.request.Now)
}

func (x *exchange) isCounted(c check, s *stop) bool {
	switch s.code {
	case replayed: // a nonce belongs to the signature, though only the claim can find it reused
		return true
	case handshakeRefused: // it may be a guess at a token
		return true
	case unavailable, bodyTimeout:
		return false
	case missingSignature: // some senders ask for the challenge before every delivery
		return x.habits.Challenge == ""
	}
	return c.counted
}

// countRefusal feeds the guard, and once that is closed hides the refusal behind a 429.
func (x *exchange) countRefusal(s *stop) *stop {
	if x.config.RejectionLimit < 0 {
		return s
	}
	if wait := x.State.refusals.Count(x.config.Name, x.source, x.config.RejectionLimit, x.request.Now); wait > 0 {
		return x.guardClosed(wait)
	}
	return s
}

func (x *exchange) guardClosed(wait time.Duration) *stop {
	x.Outcome.Quiet = true
	return &stop{code: rateLimited, wait: wait, cause: "this address is past rejection_limit"}
}
