package main

type meterCmd struct {
	Count  meterCountCmd  `cmd:"" help:"Count the prompt of each request, or plain text."`
	Usage  meterUsageCmd  `cmd:"" help:"Read each reply's usage into disjoint buckets."`
	Price  meterPriceCmd  `cmd:"" help:"Price each reply's usage, exactly."`
	Settle meterSettleCmd `cmd:"" help:"Hold each reply's usage to the marketplace's caps, and price it."`

	Reconcile meterReconcileCmd `cmd:"" help:"Check a supplier's log or invoice, and name the cause of each difference."`
}
