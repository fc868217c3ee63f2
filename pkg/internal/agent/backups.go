package agent

import "context"

func (a *agent) keepBackups(context.Context) {}
