package openapi

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"
)

// isoTime matches a date, then perhaps a time of day, then perhaps a zone.
var isoTime = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)` +
		`(?:(?:T|\s+)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?)?` +
		`\s*(?:Z|UTC|GMT|(?:UTC|GMT)?([+-]\d\d):?(\d\d)?(?: UTC)?)?$`)
})

var errNotTime = errors.New("is not a valid ISO date or time; write it like 2026-03-14, 2026-03-14T09:30 or 2026-03-14T09:30:00+01:00")

// ParseTime reads an ISO date or time, and returns it in UTC. A bare date means
// the end of that day, and no zone means UTC. A space may stand for the T, and
// the seconds may be left out. The error reads on from the argument's name.
func ParseTime(s string) (time.Time, error) {
	match := isoTime().FindStringSubmatch(strings.ToUpper(strings.TrimSpace(s)))
	if match == nil {
		return time.Time{}, errNotTime
	}
	date, clock, seconds, zoneHours, zoneMinutes := match[1], match[2], match[3], match[4], match[5]
	switch {
	case clock == "":
		clock, seconds = "23:59", ":59.999999999"
	case seconds == "":
		seconds = ":00"
	}
	if zoneHours == "" {
		zoneHours = "+00"
	}
	if zoneMinutes == "" {
		zoneMinutes = "00"
	}
	t, err := time.Parse("2006-1-2 15:04:05 -0700", date+" "+clock+seconds+" "+zoneHours+zoneMinutes)
	if err != nil {
		return time.Time{}, errNotTime
	}
	return t.UTC(), nil
}
