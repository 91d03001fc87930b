package main

import "testing"

func TestOutputScripts(t *testing.T) { runScripts(t, "output", nil) }
