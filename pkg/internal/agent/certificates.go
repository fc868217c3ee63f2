package agent

import "context"

func (a *agent) keepCertificates(context.Context) {}
