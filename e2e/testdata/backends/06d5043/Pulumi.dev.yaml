encryptionsalt: v1:zILHAovbDUo=:v1:xCV54OTg5X1rk70f:nULq8d0PeF+R1JBPEJGtOAwjM1ScUQ==
