.PHONY: soak-slow-links

soak-slow-links: servers
	go test -count=1 -v ./cli/internal/store/connect -run TestOnABadNetwork -slow-links
