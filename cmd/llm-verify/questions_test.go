package main

import "testing"

func TestQuestions(t *testing.T) { runScripts(t, "questions", nil) }
