package checkpoint

import "slices"

// chooseActive decides whether the checkpoint runs as a static pod, and which revision of it.
func (d *decision) chooseActive() {
	history, active := d.actions.History, d.observed.Active
	served := d.anyCopy(func(c Copy) bool { return d.isProven(c) && (history.Has(c.Revision) || active == "") })
	unsure := d.anyCopy(func(c Copy) bool { return d.mayRecover(c) && d.hasHealth(c, Unknown, 0) })
	unserved := d.trueFor(&d.unservedSince, !served && !unsure)
	staticDownFor := d.trueFor(&d.staticDownSince, active != "" && !d.anyCopy(func(c Copy) bool {
		return c.Static && c.Revision == active && c.Run != "" && c.Health != Unhealthy
	}))
	if active == "" {
		d.restarts = 0
	}

	switch {
	case served, d.observed.hasLeftNode(), d.releasesHostPorts():
		d.actions.Active = ""
	case history.Current == Entry{}:
		// Leave Active as it is: the history may be lost, and the static pod may be the only copy that serves.
	case active == "" && unserved < d.scaled(unhealthyGrace) && d.anyCopy(d.mayRecover):
		// Give the pod time to become healthy.
	case !history.Has(active):
		d.actions.Active = history.Current.Revision
	case staticDownFor >= d.scaled(startTimeout)<<min(d.restarts, 3):
		// The static pod is not healthy in time. Restart it, as the other revision if there is one, and double
		// its timeout in case the machine is only slow.
		d.staticDownSince = d.now
		d.restarts++
		d.stopIf(func(c Copy) bool { return c.Static })
		d.actions.Active = history.Current.Revision
		if active == history.Current.Revision && history.Previous != (Entry{}) {
			d.actions.Active = history.Previous.Revision
		}
	}
}

// mayRecover reports whether the copy may become healthy soon enough to delay the static pod for it. For the control plane,
// that is only a running pod of a checkpointed revision.
func (d *decision) mayRecover(c Copy) bool {
	if d.observed.ControlPlane {
		return d.isWanted(c) && c.Run != "" && d.actions.History.Has(c.Revision)
	}
	return !c.Static && (c.Listed || c.Run != "")
}

// releasesHostPorts reports whether the static pod must be stopped, so that the newest pod can bind its host ports. That pod gets one
// start timeout when it appears, and another at regular intervals.
func (d *decision) releasesHostPorts() bool {
	if !d.observed.Exclusive {
		return false
	}
	for _, c := range slices.Backward(d.observed.Copies) {
		if c.Listed && d.isWanted(c) {
			if c.UID != d.portsReleasedFor || d.now.Sub(d.portsReleasedAt) >= releasePortsEvery {
				d.portsReleasedFor, d.portsReleasedAt = c.UID, d.now
			}
			return d.now.Sub(d.portsReleasedAt) < d.scaled(startTimeout)
		}
	}
	return false
}

// stopUnwanted stops the copies that the kubelet would leave running: a rejected pod, hung control-plane pods and orphaned static pods.
func (d *decision) stopUnwanted() {
	d.stopIf(func(c Copy) bool { return c.UID == d.actions.History.Rejected })

	// Stop a hung server once another copy is healthy. It has no liveness probe, and keeps getting connections on the shared port.
	replaced := d.anyCopy(func(c Copy) bool { return !c.Terminating && d.hasHealth(c, Healthy, minReadyTime) })
	d.stopIf(func(c Copy) bool {
		hung := d.runs[c.UID].proven && d.hasHealth(c, Unhealthy, d.scaled(unhealthyGrace))
		neverStarted := d.actions.History.Has(c.Revision) && d.hasHealth(c, Unhealthy, d.scaled(startTimeout))
		return d.observed.ControlPlane && replaced && (hung || neverStarted) && !c.Terminating
	})

	// Stop a server that accepts no connections without waiting for its replacement: the kubelet blocks on this
	// server and would not start one.
	d.stopIf(func(c Copy) bool {
		r := d.runs[c.UID]
		notAcceptingFor := d.trueFor(&r.notAcceptingSince, c.NotAccepting && c.Health == Unhealthy)
		d.runs[c.UID] = r
		return d.observed.ControlPlane && r.proven && notAcceptingFor >= d.scaled(acceptTimeout) && d.observed.History.Has(c.Revision)
	})

	// Stop a static pod whose manifest is gone. A kubelet that has never reached the API does not do so.
	irreplaceable := d.observed.ControlPlane && d.actions.History.Current == Entry{}
	d.stopIf(func(c Copy) bool {
		r := d.runs[c.UID]
		orphanedFor := d.trueFor(&r.orphanedSince, c.Static && (c.Revision == "" || c.Revision != d.observed.Active))
		d.runs[c.UID] = r
		return orphanedFor >= d.scaled(unhealthyGrace) && !irreplaceable
	})
}

// stopIf adds the running copies that pass the test to Actions.Stop.
func (d *decision) stopIf(test func(Copy) bool) {
	for _, c := range d.observed.Copies {
		if c.Run != "" && test(c) && !slices.Contains(d.actions.Stop, c.UID) {
			d.actions.Stop = append(d.actions.Stop, c.UID)
		}
	}
}
