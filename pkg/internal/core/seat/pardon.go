package seat

// Pardoned is the state with each candidate's failures as they were in before. It is for
// the time in which a broken runner or agent, and no kubelet, was to blame.
func (s State) Pardoned(before State) State {
	s = s.clone()
	for id, record := range s.Records {
		// A record of another trial says nothing about this one.
		old := before.Records[id]
		if old.Arrival != record.Arrival {
			old = Record{}
		}
		record.Quarantined, record.Failure, record.Failures, record.FailedRunner = old.Quarantined, old.Failure, old.Failures, old.FailedRunner
		s.Records[id] = record
	}
	return s
}
