package journal

// background starts work, and returns a function that waits for its result. It waits on a channel, because the
// simulation cannot tell that a goroutine is waiting for a mutex.
func background[T any](work func() (T, error)) func() (T, error) {
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work()
	}()
	return func() (T, error) {
		<-done
		return result, err
	}
}
