package config

// Admission says what a host needs, beside a valid token, to become a node.
type Admission string

// The policies.
const (
	// AdmitAutomatic needs nothing more.
	AdmitAutomatic Admission = "automatic"
	// AdmitManual needs an administrator's approval.
	AdmitManual Admission = "manual"
	// AdmitPreRegistered needs a Node that someone else has created.
	AdmitPreRegistered Admission = "pre-registered"
)

// Admissions lists the policies.
func Admissions() []Admission { return []Admission{AdmitAutomatic, AdmitManual, AdmitPreRegistered} }
