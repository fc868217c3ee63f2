package checkpoint

import "slices"

// standIn decides whether the checkpoint runs, and which revision of it.
func (d *decision) standIn() {
	ledger, active := d.actions.Ledger, d.seen.Active
	served := d.anyCopy(func(c Copy) bool { return d.proven(c) && (ledger.Has(c.Revision) || active == "") })
	unsure := d.anyCopy(func(c Copy) bool { return d.mayRecover(c) && d.has(c, Unknown, 0) })
	unserved := d.held(&d.unservedSince, !served && !unsure)
	activeFor := d.held(&d.activeSince, active != "" && !d.anyCopy(func(c Copy) bool {
		return c.StandIn && c.Revision == active && c.Run != "" && c.Health != Unhealthy
	}))
	if active == "" {
		d.restarts = 0
	}

	switch {
	case served, d.seen.left(), d.givesWay():
		d.actions.Active = ""
	case ledger.Current == Entry{}:
		// The ledger may be lost, and a stand-in that is in place may be all that serves.
	case active == "" && unserved < d.stretch(grace) && d.anyCopy(d.mayRecover):
	case !ledger.Has(active):
		d.actions.Active = ledger.Current.Revision
	case activeFor >= d.stretch(turn)<<min(d.restarts, 3):
		// The stand-in does not come up. It starts afresh, as the other revision if there is
		// one, and with more time in case the machine is only slow.
		d.activeSince = d.now
		d.restarts++
		d.stop(func(c Copy) bool { return c.StandIn })
		d.actions.Active = ledger.Current.Revision
		if active == ledger.Current.Revision && ledger.Previous != (Entry{}) {
			d.actions.Active = ledger.Previous.Revision
		}
	}
}

// mayRecover reports whether the copy is worth a short wait. A control plane waits only
// for a running pod of a revision that has worked before.
func (d *decision) mayRecover(c Copy) bool {
	if d.seen.ControlPlane {
		return d.wanted(c) && c.Run != "" && d.actions.Ledger.Has(c.Revision)
	}
	return !c.StandIn && (c.Listed || c.Run != "")
}

// givesWay gives each new pod a turn with the ports that its stand-in would hold.
func (d *decision) givesWay() bool {
	if !d.seen.Exclusive {
		return false
	}
	for _, c := range slices.Backward(d.seen.Copies) {
		if c.Listed && d.wanted(c) {
			if c.UID != d.gaveWayTo || d.now.Sub(d.gaveWayAt) >= giveWayEvery {
				d.gaveWayTo, d.gaveWayAt = c.UID, d.now
			}
			return d.now.Sub(d.gaveWayAt) < d.stretch(turn)
		}
	}
	return false
}

// stopUseless ends what the kubelet would leave running.
func (d *decision) stopUseless() {
	d.stop(func(c Copy) bool { return c.UID == d.actions.Ledger.Rejected })

	// The control plane has no liveness probes, and a hung server keeps its share of the port.
	replaced := d.anyCopy(func(c Copy) bool { return !c.Leaving && d.has(c, Healthy, settle) })
	d.stop(func(c Copy) bool {
		hung := d.runs[c.UID].proven && d.has(c, Unhealthy, d.stretch(grace))
		neverStarted := d.actions.Ledger.Has(c.Revision) && d.has(c, Unhealthy, d.stretch(turn))
		return d.seen.ControlPlane && replaced && (hung || neverStarted) && !c.Leaving
	})

	// A server that has gone deaf cannot wait for relief: the kubelet, which must start that, waits on it.
	d.stop(func(c Copy) bool {
		r := d.runs[c.UID]
		deaf := d.held(&r.deafSince, c.Deaf && c.Health == Unhealthy)
		d.runs[c.UID] = r
		return d.seen.ControlPlane && r.proven && deaf >= d.stretch(deafFor) && d.seen.Ledger.Has(c.Revision)
	})

	// A kubelet that has never reached the API does not stop a static pod whose file is gone.
	irreplaceable := d.seen.ControlPlane && d.actions.Ledger.Current == Entry{}
	d.stop(func(c Copy) bool {
		r := d.runs[c.UID]
		strayFor := d.held(&r.strayed, c.StandIn && (c.Revision == "" || c.Revision != d.seen.Active))
		d.runs[c.UID] = r
		return strayFor >= d.stretch(grace) && !irreplaceable
	})
}

func (d *decision) stop(test func(Copy) bool) {
	for _, c := range d.seen.Copies {
		if c.Run != "" && test(c) && !slices.Contains(d.actions.Stop, c.UID) {
			d.actions.Stop = append(d.actions.Stop, c.UID)
		}
	}
}
