package main

type meterCmd struct{}
