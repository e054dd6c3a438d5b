package testbed

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

const vaultURL = "hashivault://testbed"

// vault stands in for Vault's transit engine, to spare each command a million rounds of PBKDF2. It hands a
// stack's data key back unchanged; the CLI still encrypts every secret with that key.
type vault struct{ *httptest.Server }

func startVault() *vault {
	return &vault{httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Plaintext, Ciphertext string }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{
			"data": map[string]string{"ciphertext": request.Plaintext, "plaintext": request.Ciphertext},
		})
	}))}
}
