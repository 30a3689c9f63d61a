package demo

import "time"

// PlaySampleWithGit is NewSampleWorker with git making every commit and push.
func PlaySampleWithGit(dir string, now time.Time) (*Worker, *System, error) {
	w, err := newStoryWorker(dir, now, Options{})
	if err != nil {
		return nil, nil, err
	}
	return w, w.system, w.playStory(now)
}
