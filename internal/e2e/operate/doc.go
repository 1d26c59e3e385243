// Package operate tests the admin API, the command line, the metrics and the audit from the outside.
package operate
