package pipeline

import "testing"

func TestBracketsAndBackslashesInGlobsAreLiteral(t *testing.T) {
	for text, want := range map[string]bool{"a[1]": true, "A[1]": true, "a1": false, `b\c`: true, "bc": false} {
		if newGlobs([]string{"a[1]", `b\*`}).match(text) != want {
			t.Errorf("matching %s is not %t", text, want)
		}
	}
}
