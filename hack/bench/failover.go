package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// beforeFault lets the proxy learn how quickly each server answers.
	beforeFault = 5 * time.Second
	// afterFault is twice the goal. Writes that still fail then are waited for.
	afterFault = 20 * time.Second
	// maxDraws is of a one-in-three chance.
	maxDraws = 30
)

// failover takes away, twice, the one of three control-plane nodes that a worker's client is connected to.
func (c *cluster) failover(ctx context.Context) error {
	servers, err := c.growControlPlane(ctx)
	if err != nil {
		return err
	}
	cut := func(n *lab.Node) error { return n.Cut(ctx) }
	if err := c.timeLoss(ctx, cutGap, servers, servers[:1], cut); err != nil {
		return fmt.Errorf("cut: %w", err)
	}
	if err := c.node.Boot(ctx); err != nil {
		return err
	}
	if err := c.timeLoss(ctx, partitionGap, servers, servers[1:], (*lab.Node).Partition); err != nil {
		return fmt.Errorf("partition: %w", err)
	}
	return nil
}

func (c *cluster) growControlPlane(ctx context.Context) (servers []*lab.Node, err error) {
	fmt.Fprintln(os.Stderr, " starting "+nodeName)
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return nil, err
	}
	if err := c.sh(ctx, "bootlet up"); err != nil {
		return nil, err
	}
	if c.worker, err = c.add(ctx, workerName, ""); err != nil {
		return nil, err
	}
	servers = append(servers, c.node)
	for _, name := range []string{"bench-second", "bench-third"} {
		server, err := c.add(ctx, name, "--control-plane")
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func (c *cluster) add(ctx context.Context, name, tokenFlags string) (*lab.Node, error) {
	fmt.Fprintln(os.Stderr, " joining "+name)
	command, err := shell(ctx, c.node, "bootlet token create "+tokenFlags)
	if err != nil {
		return nil, err
	}
	n, err := c.create(ctx, name)
	if err != nil {
		return nil, err
	}
	return n, runJoin(ctx, n, command)
}

func (c *cluster) timeLoss(ctx context.Context, name figure, servers, candidates []*lab.Node, fault func(*lab.Node) error) error {
	for _, server := range servers {
		if _, err := shell(ctx, server, "bootlet status --wait --timeout "+waitTimeout.String()); err != nil {
			return err
		}
		// The proxy keeps a connection to each server that it knows, for its probes.
		connected := fmt.Sprintf("ss -Htn state established dst %s:6443 | grep .", server.IP())
		if err := await(ctx, c.worker, "the proxy to know "+server.Name, connected); err != nil {
			return err
		}
	}
	writer, lost, err := c.writeThrough(ctx, candidates)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, " losing %s\n", lost.Name)
	if err = sleep(ctx, beforeFault); err == nil {
		err = fault(lost)
	}
	if err == nil {
		err = sleep(ctx, afterFault)
	}
	gap, writeErr := writer.stop()
	if err := errors.Join(err, writeErr); err != nil {
		return err
	}
	c.record(name, gap.Seconds())
	return nil
}

// writeThrough starts a writer whose connection leads to one of the servers: the loss of any other would be the easy case.
// A proxy draws its order of servers when it starts, and each server is known by its certificate.
func (c *cluster) writeThrough(ctx context.Context, servers []*lab.Node) (*observer[time.Duration], *lab.Node, error) {
	var certificates [][]byte
	for _, server := range servers {
		text, err := server.ReadFile("/etc/kubernetes/pki/apiserver.crt")
		if err != nil {
			return nil, nil, err
		}
		block, _ := pem.Decode(text)
		if block == nil {
			return nil, nil, fmt.Errorf("apiserver.crt on %s holds no certificate", server.Name)
		}
		certificates = append(certificates, block.Bytes)
	}
	for range maxDraws {
		writer, err := observe[time.Duration](ctx, c.worker, taskWrites)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(certificates, func(der []byte) bool { return bytes.Equal(der, writer.greeting) }); i >= 0 {
			return writer, servers[i], nil
		}
		if _, err := writer.stop(); err != nil {
			return nil, nil, err
		}
		if _, err := shell(ctx, c.worker, "systemctl restart bootlet-proxy"); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("in %d starts, the worker's proxy never chose a server that is to be lost", maxDraws)
}
